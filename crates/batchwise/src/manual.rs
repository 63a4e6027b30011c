//! The code blocks of the README and the manual, as doctests. The pages that need a framework are
//! tested with the integrations.

macro_rules! pages {
    ($($name:ident: $path:literal),* $(,)?) => {$(
        #[doc = include_str!(concat!("../../../", $path))]
        mod $name {}
    )*};
}

pages! {
    readme: "README.md",
    encoding: "docs/encoding.md",
    ensemble_selection: "docs/ensemble-selection.md",
    tensor_core: "docs/tensor-core.md",
    tokenizer_padding: "docs/tokenizer-padding.md",
    batchwise_readme: "crates/batchwise/README.md",
    dataloader_readme: "crates/dataloader/README.md",
    encoding_readme: "crates/encoding/README.md",
    ensemble_selection_readme: "crates/ensemble-selection/README.md",
    metrics_readme: "crates/metrics/README.md",
    tokenizer_padding_readme: "crates/tokenizer-padding/README.md",
}

#[cfg(feature = "mmap")]
pages!(dataloader: "docs/dataloader.md");
#[cfg(feature = "plot")]
pages!(metrics: "docs/metrics.md");
