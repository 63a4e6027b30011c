//! Streams a CSV or Parquet file of sales twice: once to fit the encoders, and once to print
//! each encoded batch as a line of JSON. It never holds the whole file.

use std::fs::File;
use std::path::Path;

use batchwise::dataloader::stream;
use batchwise::prelude::*;
use batchwise_integrations::{Result, arguments};
use parquet::file::reader::SerializedFileReader;
use parquet::record::{Field, Row};
use serde::Deserialize;

const BATCH_SIZE: usize = 64;

#[derive(Deserialize)]
struct Sale {
    city: Option<String>,
    price: f64,
    outcome: String,
}

fn main() -> Result {
    let [path] = &arguments()[..] else {
        return Err("usage: encode_file SALES.csv | SALES.parquet".into());
    };
    match Path::new(path)
        .extension()
        .and_then(|ending| ending.to_str())
    {
        Some("csv") => encode(|| Ok(csv::Reader::from_path(path)?.into_deserialize())),
        Some("parquet") => encode(|| {
            let rows = SerializedFileReader::new(File::open(path)?)?.into_iter();
            Ok(rows.map(|row| from_parquet(row?)))
        }),
        _ => Err(format!("{path} ends in neither .csv nor .parquet").into()),
    }
}

fn from_parquet(row: Row) -> Result<Sale> {
    let (mut city, mut price, mut outcome) = (None, None, None);
    for (name, field) in row.into_columns() {
        match (name.as_str(), field) {
            ("city", Field::Str(text)) => city = Some(Some(text)),
            ("city", Field::Null) => city = Some(None),
            ("price", Field::Double(number)) => price = Some(number),
            ("outcome", Field::Str(text)) => outcome = Some(text),
            _ => {}
        }
    }
    Ok(Sale {
        city: city.ok_or("expected text or null in the column `city`")?,
        price: price.ok_or("expected a double in the column `price`")?,
        outcome: outcome.ok_or("expected text in the column `outcome`")?,
    })
}

fn encode<I, E>(open: impl Fn() -> Result<I>) -> Result
where
    I: Iterator<Item = std::result::Result<Sale, E>>,
    E: Into<batchwise::dataloader::BoxError>,
{
    let sales = stream::reopen(open);
    let builder = || {
        StreamLoader::try_builder(sales.clone())
            .map(|sale| Ok((sale.city, sale.price as f32, sale.outcome)))
            .batch_size(BATCH_SIZE)
    };

    let (mut cities, mut outcomes) = (Vocabulary::<String>::new(), Vocabulary::<String>::new());
    for batch in builder()
        .collate_fn((NoOpCollate, NoOpCollate, NoOpCollate))
        .build()?
    {
        let (city, _, outcome) = batch?;
        cities.update(city)?;
        outcomes.update(outcome)?;
    }
    let cities = OneHotEncoder::builder().fit_vocabulary(cities)?;
    let outcomes = LabelEncoder::from_vocabulary(outcomes)?;

    for batch in builder()
        .collate_fn((cities, DefaultCollate, outcomes))
        .build()?
    {
        let (cities, prices, outcomes) = batch?;
        let cities = Vec::from_iter(cities.outer_iter().map(|row| row.to_vec()));
        println!(
            "{}",
            serde_json::to_string(&(cities, prices.to_vec(), outcomes.to_vec()))?
        );
    }
    Ok(())
}
