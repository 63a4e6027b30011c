//! Checks a model folder against the batches that `reference/folder_cases.py` wrote down.

use std::path::Path;

use batchwise_tokenizer_padding::{Error, prelude::*};
use serde::Deserialize;

type Rows = Vec<Vec<i64>>;

#[derive(Deserialize)]
pub struct Expected {
    limit: usize,
    chosen_pad_id: Option<u32>,
    mask_id: Option<u32>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    first: Rows,
    second: Option<Rows>,
    strategy: Option<TruncationStrategy>,
    ids: Rows,
    mask: Rows,
    type_ids: Rows,
    positions: Rows,
}

impl Expected {
    pub fn check(&self, dir: &Path) {
        let name = dir.display();
        let mut format = InputFormat::from_dir(dir).unwrap();
        if let Some(pad_id) = self.chosen_pad_id {
            assert!(
                matches!(format.batch::<i64>([[1]]), Err(Error::Missing { .. })),
                "{name}"
            );
            format = format.pad_id(pad_id);
        }
        assert_eq!(format.limit().unwrap(), self.limit, "{name}");
        if let (Some(mask_id), Ok(masker)) = (self.mask_id, format.masker()) {
            let masker = masker.probability(1.0).replace(1.0, 0.0);
            let rng = &mut batchwise_tokenizer_padding::Seed::new(0).rng();
            assert_eq!(
                masker.mask(&self.cases[0].first[0], rng).unwrap().0[0],
                i64::from(mask_id),
                "{name}"
            );
        }
        assert!(!self.cases.is_empty());
        for (index, case) in self.cases.iter().enumerate() {
            let make = |format: &InputFormat| match &case.second {
                Some(second) => format.batch_pairs::<i64>(&case.first, second),
                None => format.batch(&case.first),
            };
            let batch = match case.strategy {
                Some(strategy) => {
                    assert!(
                        matches!(make(&format), Err(Error::TooLong { .. })),
                        "{name}"
                    );
                    make(&format.clone().truncate().truncation_strategy(strategy))
                }
                None => make(&format),
            };
            let planes = batch.unwrap().into_planes().unwrap();
            for (what, plane, expected) in [
                ("ids", planes.ids, &case.ids),
                ("mask", planes.attention_mask, &case.mask),
                ("type ids", planes.type_ids, &case.type_ids),
                ("positions", planes.position_ids, &case.positions),
            ] {
                let rows = Vec::from_iter(plane.outer_iter().map(|row| row.to_vec()));
                assert_eq!(&rows, expected, "{what} of case {index} in {name}");
            }
        }
    }
}
