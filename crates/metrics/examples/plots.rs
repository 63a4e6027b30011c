//! Draws the pictures of the manual from made-up predictions, into the folder that is named.

use std::path::PathBuf;

use batchwise_metrics::{BoxError, ndarray::Array2, prelude::*};
use batchwise_tensor_core::Seed;

fn main() -> Result<(), BoxError> {
    let folder = PathBuf::from(
        std::env::args_os()
            .nth(1)
            .ok_or("name a folder for the pictures")?,
    );
    let names = ["Danish", "Swedish", "Bokmål", "Nynorsk"];
    let mut rng = Seed::new(1).rng();
    let targets: Vec<usize> = (0..1200).map(|_| rng.below(4)).collect();
    let logits = Array2::from_shape_fn((1200, 4), |(row, class)| {
        let noise: f64 = (0..4).map(|_| 4.0 * rng.uniform()).sum();
        noise
            + if class == targets[row] {
                [4.0, 6.5, 2.0, 3.0][class]
            } else {
                0.0
            }
    });

    let metrics = (
        RocCurve::new().class_names(names),
        PrecisionRecallCurve::new().class_names(names),
        ReliabilityCurve::new(),
        ConfusionMatrix::new().class_names(names),
    );
    let (roc, precision, reliability, confusion) = metrics.score(Logits(&logits), &targets)?;
    std::fs::write(folder.join("roc.svg"), roc.to_svg()?)?;
    std::fs::write(folder.join("precision-recall.svg"), precision.to_svg()?)?;
    std::fs::write(folder.join("reliability.svg"), reliability.to_svg()?)?;
    std::fs::write(folder.join("confusion.svg"), confusion.to_svg()?)?;
    Ok(())
}
