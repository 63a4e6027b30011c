//! Models' predictions as they were given, and reading them as plain slices.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use batchwise_tensor_core::kernels::blend::Precision;
use batchwise_tensor_core::{AnyView, Kind};

use super::{Given, Interleaved, Task, pick, pick_rows};
use crate::ensemble::{Merge, MergeBuffers};
use crate::{Error, Objective, limits};

/// Values of a model that are worked on together, so that they stay in the nearest caches. It is
/// no power of two, so that several models' blocks do not compete for the same cache sets.
pub(crate) const BLOCK: usize = 4080;
/// Models that are read together. If they lie side by side, this many fill a cache line.
pub(crate) const GROUP: usize = 16;

/// Cuts a range into pieces of `step`, and a shorter last one.
pub(crate) fn cut(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let end = range.end;
    range
        .step_by(step)
        .map(move |start| start..end.min(start + step))
}

/// Room for values that cannot be read where they lie.
#[derive(Debug, Default)]
pub(crate) struct Tile<F> {
    values: Vec<F>,
    converted: Vec<F>,
    merging: Option<Box<MergeBuffers<F>>>,
}

/// Borrowed predictions. A model's `slot` is its place here, and its `id` is the user's index.
#[derive(Debug, Clone)]
pub(crate) struct Outputs<'a> {
    pub task: Task,
    pub kind: Kind,
    pub views: Vec<AnyView<'a>>,
    pub ids: Cow<'a, [usize]>,
    pub rows: usize,
    /// The size of all that the user gave.
    pub bytes: usize,
    /// Where each row is in the views, in rising order, if some are left out.
    pub picked: Option<Arc<Vec<u32>>>,
    pub interleaved: Option<Interleaved<'a>>,
    /// If set, [`Self::read`] has one slot, which is all the views merged.
    pub merge: Option<Merge>,
}

impl<'a> Outputs<'a> {
    /// Checks that the views have the shape of `task`, and one number of rows.
    pub fn new(
        task: Task,
        kind: Kind,
        Given {
            views,
            interleaved,
            element_bytes,
        }: Given<'a>,
        ids: Cow<'a, [usize]>,
        names: Option<&[String]>,
    ) -> Result<Self, Error> {
        let rows = views[0].shape().first().copied().unwrap_or(0);
        let fits = |view: &AnyView<'_>| match (view.shape(), task) {
            (&[len, width], Task::Multiclass(classes)) => (len, width) == (rows, classes),
            (&[len], Task::Regression | Task::Binary) => len == rows,
            _ => false,
        };
        if let Some(slot) = views.iter().position(|view| !fits(view)) {
            let expected = match task {
                _ if slot > 0 => format!("{:?}, like the first model", task.shape(rows)),
                Task::Multiclass(classes) => format!("[rows, {classes}]"),
                _ => "[rows]: one number a row".into(),
            };
            return Err(Error::Shape {
                model: ids[slot],
                name: names.map(|names| names[ids[slot]].clone()),
                found: views[slot].shape().to_vec(),
                expected,
            });
        }
        let len = views[0].len();
        limits::check("predictions a model", len.max(1), limits::VALUES)?;
        Ok(Self {
            task,
            kind,
            bytes: len.saturating_mul(views.len() * element_bytes),
            views,
            ids,
            rows,
            picked: None,
            interleaved,
            merge: None,
        })
    }

    /// Only these slots, which rise.
    pub fn with_models(&self, slots: &[usize]) -> Self {
        Self {
            views: pick(&self.views, slots),
            ids: pick(&self.ids, slots).into(),
            picked: self.picked.clone(),
            interleaved: self.interleaved.clone().map(|all| all.with_models(slots)),
            merge: None,
            ..*self
        }
    }

    /// Only these rows, which rise.
    pub fn with_rows(mut self, rows: Vec<u32>) -> Self {
        self.rows = rows.len();
        self.picked = Some(Arc::new(match &self.picked {
            Some(picked) => pick_rows(picked, &rows),
            None => rows,
        }));
        self
    }

    pub fn slot_of(&self, id: usize) -> Result<usize, Error> {
        self.ids
            .binary_search(&id)
            .map_err(|_| Error::Skipped { model: id })
    }

    pub fn models(&self) -> usize {
        if self.merge.is_some() {
            1
        } else {
            self.views.len()
        }
    }

    pub fn slots(&self) -> Vec<usize> {
        (0..self.models()).collect()
    }

    /// The number of values that one model gives.
    pub fn len(&self) -> usize {
        self.rows * self.task.width()
    }

    /// Whether they are read as `f64`. Every other type is read as `f32`.
    pub fn is_f64(&self) -> bool {
        !self.views[0].fits_f32()
    }

    /// Whether a blend has to be `f64` for an objective to score it. Logits tell apart rows that
    /// would all get an `f32` probability of 1, which matters to an objective that ranks rows or
    /// takes that probability from 1.
    pub fn blends_in_f64(&self, objective: &Objective) -> bool {
        let looks_near_one = match objective {
            Objective::RocAuc | Objective::Custom(_) => true,
            Objective::LogLoss => self.task == Task::Binary,
            _ => false,
        };
        self.is_f64() || (self.kind == Kind::Logits && looks_near_one)
    }

    /// Whether each slot is one model's logits.
    pub fn has_logits(&self) -> bool {
        self.kind == Kind::Logits && self.merge.is_none()
    }

    /// Whether a model's values lie together, so that reading it alone wastes nothing.
    pub fn is_contiguous(&self) -> bool {
        self.interleaved.is_none() && self.views[0].has_contiguous_rows()
    }

    /// Whether [`Self::read`] only borrows.
    pub fn is_in_place<F: Precision>(&self) -> bool {
        let as_given = self.kind != Kind::Logits && self.picked.is_none() && self.merge.is_none();
        as_given && self.views.iter().all(|view| view.as_slice::<F>().is_some())
    }

    /// The cost of reading one row of one slot, as `parallel` counts it.
    pub fn row_cost(&self) -> usize {
        let members = self.views.len() / self.models();
        members * self.task.width() * if self.kind == Kind::Logits { 24 } else { 4 }
    }

    /// The rows that make a [`BLOCK`].
    pub fn block_rows(&self) -> usize {
        (BLOCK / self.task.width()).max(1)
    }

    /// How many models and rows to read at once, when all will be read. Models that share cache
    /// lines go together, so that memory is read in order.
    pub fn tile_shape(&self) -> [usize; 2] {
        if self.is_contiguous() || self.merge.is_some() {
            return [1, self.block_rows()];
        }
        let most = if self.interleaved.is_some() {
            16 * GROUP
        } else {
            GROUP
        };
        let models = self.models().min(most);
        let values = BLOCK / models.div_ceil(GROUP) / 16 * 16;
        [models, (values / self.task.width()).max(1)]
    }

    pub fn blocks(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        cut(rows, self.block_rows())
    }

    /// Each slot's values or probabilities for some rows, of which there is at least one.
    pub fn read<'s, F: Precision>(
        &'s self,
        slots: &[usize],
        rows: Range<usize>,
        tile: &'s mut Tile<F>,
    ) -> Vec<&'s [F]> {
        let len = rows.len() * self.task.width();
        if let Some(merge) = &self.merge {
            merge.read(
                self,
                rows,
                tile.merging.get_or_insert_default(),
                &mut tile.values,
            );
            return vec![&tile.values[..]; slots.len()];
        }
        if self.kind != Kind::Logits {
            return self.given(slots, rows, tile);
        }
        let values = self.copy(slots, rows, tile);
        F::to_probabilities(values, self.task.width());
        values.chunks(len).collect()
    }

    /// As [`Self::read`], with logits left as they are and nothing merged.
    pub fn given<'s, F: Precision>(
        &'s self,
        slots: &[usize],
        rows: Range<usize>,
        tile: &'s mut Tile<F>,
    ) -> Vec<&'s [F]> {
        let width = self.task.width();
        let (range, mut columns) = (
            rows.start * width..rows.end * width,
            Vec::with_capacity(slots.len()),
        );
        if self.picked.is_none() {
            let borrow = |&slot: &usize| Some(&self.views[slot].as_slice::<F>()?[range.clone()]);
            columns.extend(slots.iter().map_while(borrow));
        }
        if columns.len() == slots.len() {
            return columns;
        }
        let typed = self.interleaved.as_ref().filter(|all| all.holds::<F>());
        if let Some((interleaved, span)) = typed.and_then(|all| Some((all, all.span(slots)?))) {
            let values = tile.room(span.len() * range.len());
            self.untangle(interleaved, &Vec::from_iter(span.clone()), rows, values);
            let starts = slots
                .iter()
                .map(|&slot| (interleaved.place(slot) - span.start) * range.len());
            return starts
                .map(|start| &values[start..start + range.len()])
                .collect();
        }
        match slots {
            &[slot] if self.picked.is_none() => {
                vec![self.views[slot].floats(range, &mut tile.converted)]
            }
            _ => self.copy(slots, rows, tile).chunks(range.len()).collect(),
        }
    }

    /// As [`Self::given`], one slot after another.
    pub fn copy<'t, F: Precision>(
        &self,
        slots: &[usize],
        rows: Range<usize>,
        tile: &'t mut Tile<F>,
    ) -> &'t mut [F] {
        let width = self.task.width();
        let (len, picked) = (
            rows.len() * width,
            self.picked.as_ref().map(|all| &all[rows.clone()]),
        );
        if let Some(interleaved) = self.interleaved.as_ref().filter(|all| all.holds::<F>()) {
            let places: Vec<usize> = slots.iter().map(|&slot| interleaved.place(slot)).collect();
            let values = tile.room(slots.len() * len);
            self.untangle(interleaved, &places, rows, values);
            return values;
        }
        tile.room(slots.len() * len);
        let (values, range) = (
            &mut tile.values[..slots.len() * len],
            rows.start * width..rows.end * width,
        );
        for (&slot, out) in slots.iter().zip(values.chunks_mut(len)) {
            let view = &self.views[slot];
            match picked {
                Some(picked) => gather(view, picked, out, &mut tile.converted),
                None => out.copy_from_slice(view.floats(range.clone(), &mut tile.converted)),
            }
        }
        values
    }

    fn untangle<F: Precision>(
        &self,
        from: &Interleaved<'_>,
        places: &[usize],
        rows: Range<usize>,
        out: &mut [F],
    ) {
        let width = self.task.width();
        match &self.picked {
            Some(picked) => from.copy(
                places,
                picked[rows].iter().map(|&row| row as usize),
                width,
                out,
            ),
            None => from.copy(places, rows, width, out),
        }
    }
}

impl<F: Precision> Tile<F> {
    fn room(&mut self, len: usize) -> &mut [F] {
        self.values.resize(self.values.len().max(len), F::ZERO);
        &mut self.values[..len]
    }
}

/// Copies some rows of a view, which rise.
fn gather<F: Precision>(view: &AnyView<'_>, rows: &[u32], out: &mut [F], converted: &mut Vec<F>) {
    let (first, last, width) = (
        rows[0] as usize,
        rows[rows.len() - 1] as usize,
        out.len() / rows.len(),
    );
    let span = view.floats(first * width..(last + 1) * width, converted);
    if width == 1 {
        for (out, &row) in out.iter_mut().zip(rows) {
            *out = span[row as usize - first];
        }
        return;
    }
    let mut done = 0;
    for run in rows.chunk_by(|a, b| a + 1 == *b) {
        let len = run.len() * width;
        out[done..done + len].copy_from_slice(&span[(run[0] as usize - first) * width..][..len]);
        done += len;
    }
}
