/// Defines a regression metric from the state of one output. `separate` is whether the result
/// differs if all outputs are pooled, which is quicker. It either has a `measure` of a block, or
/// says what to `keep` of each pair.
macro_rules! regression {
    (@measure $state:ty, $this:ident, $table:ident, $measure:expr) => {{
        let measure: fn(&Self, &$crate::input::Pairs<'_>) -> Result<$state> = $measure;
        $table.measure(&|pairs| measure($this, pairs))
    }};
    (@keep $state:ty, $this:ident, $table:ident, $keep:expr) => {
        <$state>::measure(&$table, $keep)
    };
    (
        $(#[$doc:meta])*
        $name:ident($($argument:ident)?), $direction:ident, $label:expr, $call:literal => $result:literal;
        $(check: $check:expr;)?
        state: $state:ty, separate: $separate:literal;
        $how:ident: $measure:expr;
        compute: $compute:expr;
    ) => {
        metric! {
            $(#[$doc])*
            $name($($argument: f64)?) -> f64, $direction;
            example: $call => $result;
            options: {
                separate: bool = $separate,
                $(#[serde(with = "batchwise_tensor_core::saved::exact")] $argument: f64 = $argument,)?
            }
            setters: per_output;
            state: $crate::state::Outputs<$state>;
            $(check: $check;)?
            name: $label;
            measure: |this, batch| {
                let table = $crate::input::Table::new(batch, this.separate)?;
                regression!(@$how $state, this, table, $measure)
            };
            compute: |this| this.state.mean($compute);
        }

        impl $crate::Averaged for $name {
            type Part = f64;

            fn parts(&self) -> Result<Vec<f64>> {
                self.counted()?.each($compute)
            }
        }
    };
}
