use batchwise_tensor_core::saved::{self, Version};
use batchwise_tensor_core::{Direction, Scorecard};
use proptest::prelude::*;

#[derive(serde::Serialize, serde::Deserialize)]
struct State {
    #[serde(with = "saved::exact")]
    wide: Vec<Option<f64>>,
    #[serde(with = "saved::exact")]
    narrow: f32,
}

proptest! {
    #[test]
    fn floats_come_back_to_the_bit(wide in prop::num::f64::ANY, narrow in prop::num::f32::ANY) {
        let state = State { wide: vec![Some(wide), None], narrow };
        let text: State = serde_json::from_str(&serde_json::to_string(&state).unwrap()).unwrap();
        let binary: State = postcard::from_bytes(&postcard::to_stdvec(&state).unwrap()).unwrap();
        for loaded in [text, binary] {
            // `Debug` tells all floats apart, except one NaN from another.
            assert_eq!(format!("{:?}", (loaded.wide, loaded.narrow)), format!("{:?}", (&state.wide, narrow)));
        }
    }
}

#[test]
fn another_version_is_a_clear_error() {
    let load = |text| serde_json::from_str::<Version<2>>(text).map_err(|error| error.to_string());
    assert_eq!(load("2"), Ok(Version));
    assert!(
        load("3")
            .unwrap_err()
            .contains("version 3, but this release reads version 2")
    );
    assert!(load("0").is_err());
}

#[test]
fn a_scorecard_keeps_one_score_for_a_name_and_survives_json() {
    let card = Scorecard::new()
        .with("loss", 1.0, Direction::Minimize)
        .with("loss", f64::INFINITY, Direction::Minimize);
    assert_eq!(card.scores().len(), 1);
    assert_eq!(
        serde_json::from_str::<Scorecard>(&serde_json::to_string(&card).unwrap()).unwrap(),
        card
    );
}
