//! Encoders as a loader's collators. Codes are `i64`, and everything else is `f32`.

use batchwise_tensor_core::{BoxError, Collate, Csr, Element, Integer, Ragged};
use ndarray::{Array1, Array2};

use crate::input::{Borrowed, Records};
use crate::{
    Category, Cumulative, Feature, FeatureHasher, IndexSet, LabelEncoder, MultiHot,
    MultiLabelBinarizer, OneHot, OneHotEncoder, OrdinalEncoder, Record, TargetEncoder, Value,
};

macro_rules! collate {
    ([$($generics:tt)*] $encoder:ty, $sample:ty => $batch:ty, |$this:ident, $samples:ident| $body:expr) => {
        impl<$($generics)*> Collate<$sample> for $encoder {
            type Batch = $batch;

            fn collate<'a>(
                &self,
                $samples: impl ExactSizeIterator<Item = &'a $sample> + Clone,
            ) -> Result<$batch, BoxError>
            where
                $sample: 'a,
            {
                let $this = self;
                Ok($body)
            }
        }
    };
}

collate!([I: Integer, T: Element] OneHot<T>, I => Array2<T>, |this, samples| this.encode(Vec::from_iter(samples.copied()))?);
collate!([I: Integer] Cumulative, I => Array2<f32>, |this, samples| this.encode(Vec::from_iter(samples.copied()))?);
collate!([S: IndexSet] MultiHot, S => Array2<f32>, |this, samples| this.encode(samples)?);
collate!([K: Category, V: Value<K>] LabelEncoder<K>, V => Array1<i64>, |this, samples| {
    let mut codes = Vec::new();
    this.codes(0, &Borrowed::<_, V>::new(&Vec::from_iter(samples)), &mut codes)?;
    codes.into()
});
collate!([K: Category, V: Value<K>] MultiLabelBinarizer<K>, Vec<V> => Array2<f32>, |this, samples| {
    let mut out = Array2::default((0, 0));
    this.multi_hot().write(&this.codes::<V>(Ragged::<&V>::from_iter(samples))?, &mut out)?;
    out
});
collate!([K: Category, R: Record<K>] OrdinalEncoder<K>, R => Array2<i64>, |this, samples| {
    this.transform(Records::from_iter(samples))?
});
collate!([K: Category, R: Record<K>] OneHotEncoder<K>, R => Array2<f32>, |this, samples| {
    this.transform(Records::from_iter(samples))?
});
collate!([K: Category, R: Record<K>] TargetEncoder<K>, R => Array2<f32>, |this, samples| {
    this.transform(Records::from_iter(samples))?
});
collate!([F: Feature + Sync] FeatureHasher, Vec<F> => Csr<f32>, |this, samples| this.transform(samples)?);
