use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use batchwise_integrations::Result;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::output;

type Batch = (Vec<Vec<f32>>, Vec<f32>, Vec<i64>);

/// In the order of their columns and codes.
const CITIES: [Option<&str>; 4] = [Some("Lund"), Some("Malmö, Skåne"), Some("Oslo"), None];
const OUTCOMES: [&str; 2] = ["lost", "won"];

/// Each row's city, price and outcome. The first city is met only after the first batch.
fn sales() -> Vec<(usize, f64, usize)> {
    let city = |row: usize| if row < 100 { 3 - row % 3 } else { row % 4 };
    Vec::from_iter((0..150).map(|row| (city(row), row as f64 / 4.0, usize::from(row % 5 == 0))))
}

fn encode(path: &Path) -> Result<Vec<Batch>> {
    let lines = output(Command::new(env!("CARGO_BIN_EXE_encode_file")).arg(path))?;
    lines
        .lines()
        .map(|line| Ok(serde_json::from_str(line)?))
        .collect()
}

fn expected() -> Vec<Batch> {
    let encode = |&(city, price, outcome): &(usize, f64, usize)| {
        let hot = Vec::from_iter((0..CITIES.len()).map(|column| f32::from(column == city)));
        (hot, price as f32, outcome as i64)
    };
    sales()
        .chunks(64)
        .map(|batch| batch.iter().map(encode).collect())
        .collect()
}

#[test]
fn a_csv_file_becomes_encoded_batches_however_it_was_saved() -> Result {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("sales.csv");
    let mut text = String::from("city,outcome,price\n");
    for (city, price, outcome) in sales() {
        text += &format!(
            "\"{}\",{},{price}\n",
            CITIES[city].unwrap_or(""),
            OUTCOMES[outcome]
        );
    }
    let from_a_spreadsheet = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for text in [text, from_a_spreadsheet] {
        fs::write(&path, text)?;
        assert_eq!(encode(&path)?, expected());
    }
    Ok(())
}

#[test]
fn a_bad_csv_row_is_an_error_that_names_its_line() -> Result {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("sales.csv");
    fs::write(&path, "city,price,outcome\nOslo,1,won\nLund,free,lost\n")?;
    let error = encode(&path).unwrap_err().to_string();
    assert!(error.contains("line: 3"), "{error}");
    Ok(())
}

#[test]
fn a_parquet_file_becomes_the_same_batches_across_its_row_groups() -> Result {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("sales.parquet");
    let schema = parse_message_type(
        "message sale {
            optional binary city (STRING);
            required double price;
            required binary outcome (STRING);
        }",
    )?;
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .build();
    let mut file =
        SerializedFileWriter::new(File::create(&path)?, schema.into(), properties.into())?;
    for rows in sales().chunks(40) {
        let cities = rows.iter().map(|row| CITIES[row.0]);
        let present = Vec::from_iter(cities.clone().map(|city| i16::from(city.is_some())));
        let cities = Vec::from_iter(cities.flatten().map(ByteArray::from));
        let prices = Vec::from_iter(rows.iter().map(|row| row.1));
        let outcomes = Vec::from_iter(rows.iter().map(|row| ByteArray::from(OUTCOMES[row.2])));

        let mut group = file.next_row_group()?;
        for number in 0..3 {
            let mut column = group.next_column()?.ok_or("too few columns")?;
            match number {
                0 => column
                    .typed::<ByteArrayType>()
                    .write_batch(&cities, Some(&present), None)?,
                1 => column
                    .typed::<DoubleType>()
                    .write_batch(&prices, None, None)?,
                _ => column
                    .typed::<ByteArrayType>()
                    .write_batch(&outcomes, None, None)?,
            };
            column.close()?;
        }
        group.close()?;
    }
    file.close()?;
    assert_eq!(encode(&path)?, expected());
    Ok(())
}
