use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use batchwise_tokenizer_padding::{Error, Seed, ndarray::array, prelude::*};

use crate::folder_cases::Expected;
use crate::{Outcome, answer, assert_error};

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/reference/folders")
        .join(name)
}

fn read(files: &[(&str, &str)]) -> Result<InputFormat, Error> {
    let dir = tempfile::tempdir().unwrap();
    files
        .iter()
        .for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
    InputFormat::from_dir(dir)
}

#[test]
fn small_folders_give_what_transformers_gives() {
    let folders: BTreeMap<String, Expected> = answer("/folders");
    assert_eq!(folders.len(), fs::read_dir(sample("")).unwrap().count());
    folders
        .iter()
        .for_each(|(name, expected)| expected.check(&sample(name)));
}

#[test]
fn line_ends_key_order_and_a_byte_order_mark_change_nothing() -> Outcome {
    for folder in fs::read_dir(sample(""))? {
        let (folder, copy) = (folder?.path(), tempfile::tempdir()?);
        for file in fs::read_dir(&folder)? {
            let file = file?;
            let text = fs::read_to_string(file.path())?;
            let text = serde_json::from_str(&text)
                .map_or(text.clone(), |json: serde_json::Value| format!("{json:#}"));
            fs::write(
                copy.path().join(file.file_name()),
                format!("\u{feff}{}", text.replace('\n', "\r\n")),
            )?;
        }
        assert_eq!(InputFormat::from_dir(copy)?, InputFormat::from_dir(folder)?);
    }
    Ok(())
}

#[test]
fn the_limit_comes_from_the_first_file_that_has_one() -> Outcome {
    let files = [
        ("sentence_bert_config.json", r#"{"max_seq_length": 256}"#),
        ("tokenizer_config.json", r#"{"model_max_length": 512}"#),
        (
            "tokenizer.json",
            r#"{"truncation": {"max_length": 128}, "padding": {"strategy": {"Fixed": 128}, "pad_id": 0},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 101], "sep": ["[SEP]", 102]}}"#,
        ),
        (
            "config.json",
            r#"{"model_type": "roberta", "pad_token_id": 1, "max_position_embeddings": 66}"#,
        ),
    ];
    for (skipped, limit) in [256, 512, 128, 64].into_iter().enumerate() {
        assert_eq!(read(&files[skipped..])?.limit()?, limit);
    }
    let format = read(&files)?.truncate();
    let batch = format.batch::<i64>([[7; 300]])?;
    assert_eq!(
        (batch.shape(), batch.ids()[[0, 255]], batch.cut_tokens()),
        ([1, 256], 102, 46)
    );
    assert_eq!(format.batch::<i64>([[7]])?.shape(), [1, 3]);
    Ok(())
}

#[test]
fn what_the_folder_does_not_say_names_the_method_that_sets_it() -> Outcome {
    assert_error(
        InputFormat::from_dir(sample("gpt2"))?.batch::<i64>([[1]]),
        "choose one with `InputFormat::pad_id`",
    );
    let format = read(&[
        (
            "config.json",
            r#"{"model_type": "new", "pad_token_id": -1, "max_position_embeddings": -1}"#,
        ),
        (
            "tokenizer_config.json",
            r#"{"model_max_length": 1000000000000000019884624838656, "pad_token": null}"#,
        ),
    ])?;
    assert_error(format.masker(), "TokenMasker::new");
    assert_error(format.decoder_start_id(), "decoder_input_ids");
    assert_error(format.batch::<i64>([[1]]), "InputFormat::template");
    let format = format.template(Template::none());
    assert_error(format.batch::<i64>([[1]]), "InputFormat::max_length");
    let format = format.max_length(9);
    assert_error(format.batch::<i64>([[1]]), "InputFormat::pad_id");
    assert_eq!(format.pad_id(0).batch::<i64>([[1]])?.ids(), array![[1]]);

    let unknown = read(&[("tokenizer.json", r#"{"post_processor": {"type": "New"}}"#)])?;
    assert_error(unknown.batch::<i64>([[1]]), "InputFormat::template");
    Ok(())
}

#[test]
fn a_llama_folder_without_tokenizer_json_pads_on_the_left() -> Outcome {
    let format = read(&[
        (
            "config.json",
            r#"{"model_type": "llama", "bos_token_id": 1, "clip": [-Infinity, NaN], "name": "\"NaN\\",
            "text_config": {"max_position_embeddings": 8.0}}"#,
        ),
        (
            "tokenizer_config.json",
            r#"{"add_bos_token": true, "pad_token": {"content": "NaN"},
            "added_tokens_decoder": {"9": {"content": "NaN"}}}"#,
        ),
    ])?;
    assert_eq!(
        format.batch::<i64>([&[5][..], &[6, 7]])?.ids(),
        array![[9, 1, 5], [1, 6, 7]]
    );
    assert_eq!(format.limit()?, 8);
    Ok(())
}

#[test]
fn a_folder_gives_its_masker_and_decoder_start() -> Outcome {
    assert_eq!(InputFormat::from_dir(sample("t5"))?.decoder_start_id()?, 0);
    let masker = InputFormat::from_dir(sample("bert"))?
        .masker()?
        .probability(1.0)
        .replace(1.0, 0.0);
    assert_eq!(
        masker.mask([0, 1, 2, 3, 5], &mut Seed::new(0).rng())?.0,
        [0, 1, 2, 3, 4]
    );
    Ok(())
}

#[test]
fn a_broken_folder_names_the_file_and_the_cause() {
    assert_error(InputFormat::from_dir("bert-base-uncased"), "not a folder");
    assert_error(read(&[]), "no tokenizer.json");
    assert_error(
        read(&[("tokenizer.json", "{\"padding\":")]),
        "tokenizer.json: EOF",
    );
    assert_error(
        read(&[(
            "tokenizer.json",
            "version https://git-lfs.github.com/spec/v1",
        )]),
        "git lfs pull",
    );
    assert_error(read(&[("config.json", "[]")]), "config.json");
    assert_error(
        read(&[("config.json", r#"{"n_positions": 1.5}"#)]),
        "`n_positions` is 1.5",
    );
    assert_error(
        read(&[("tokenizer_config.json", r#"{"padding_side": "up"}"#)]),
        "`padding_side`",
    );
    assert_error(
        read(&[("tokenizer_config.json", r#"{"pad_token": 0}"#)]),
        "`pad_token`",
    );
}
