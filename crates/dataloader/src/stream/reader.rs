use batchwise_tensor_core::Rng;

use crate::Error;

/// A stream's items in the order that they are handed out.
pub(super) struct Reader<I: Iterator> {
    /// `None` once it has ended, since an iterator may start again after that.
    stream: Option<I>,
    /// The number of items taken from the stream.
    pub read: usize,
    window: Option<Window<I::Item>>,
}

/// Each item that comes in takes the place of a random one, which goes out.
struct Window<T> {
    size: usize,
    rng: Rng,
    items: Vec<(usize, T)>,
}

/// Items, with their places in the stream if it is shuffled.
pub(super) struct Block<T> {
    pub items: Vec<T>,
    pub places: Vec<usize>,
}

impl<I: Iterator> Reader<I> {
    pub fn new(stream: I, shuffle: Option<(Rng, usize)>) -> Self {
        let window = shuffle.map(|(rng, size)| Window {
            size,
            rng,
            items: Vec::new(),
        });
        Self {
            stream: Some(stream),
            read: 0,
            window,
        }
    }

    pub fn shuffles(&self) -> bool {
        self.window.is_some()
    }

    /// Makes room for as many of `len` items as the stream promises, or refuses a size that
    /// growing to would abort.
    #[inline]
    pub fn reserve(&self, block: &mut Block<I::Item>, len: usize) -> Result<(), Error> {
        let promised = self
            .stream
            .as_ref()
            .map_or(0, |stream| stream.size_hint().0);
        let more = promised.min(len - block.items.len());
        block.items.try_reserve(more).map_err(|_| {
            Error::Memory(batchwise_tensor_core::Error::TooLarge {
                shape: vec![more],
                element_bytes: size_of::<I::Item>(),
            })
        })
    }

    /// Adds items until `block` has `len` of them, or there are no more.
    #[inline]
    pub fn fill(
        &mut self,
        block: &mut Block<I::Item>,
        len: usize,
        is_fault: impl Fn(&I::Item) -> bool,
    ) {
        if self.shuffles() {
            while block.items.len() < len
                && let Some((place, item)) = self.draw(&is_fault)
            {
                block.items.push(item);
                block.places.push(place);
            }
        } else if let Some(stream) = &mut self.stream {
            let before = block.items.len();
            // Counted in a guard, so that a panic is blamed on the right item.
            let tally = Tally {
                items: &mut block.items,
                before,
                read: &mut self.read,
            };
            let missing = stream.take(len - before);
            if missing.size_hint().0 > 0 {
                tally.items.extend(missing);
            } else {
                // Unlike `extend`, this lets a filter or a flat map run its own loop.
                missing.for_each(|item| tally.items.push(item));
            }
            if tally.items.len() < len {
                self.stream = None;
            }
        }
    }

    /// Passes over `count` items.
    pub fn skip(&mut self, count: usize, is_fault: impl Fn(&I::Item) -> bool) {
        if self.shuffles() {
            std::iter::from_fn(|| self.draw(&is_fault))
                .take(count)
                .for_each(drop);
        } else if let Some(stream) = &mut self.stream {
            for _ in stream.take(count) {
                self.read += 1;
            }
            if self.read < count {
                self.stream = None;
            }
        }
    }

    #[inline]
    fn draw(&mut self, is_fault: impl Fn(&I::Item) -> bool) -> Option<(usize, I::Item)> {
        let Window { size, rng, items } = self.window.as_mut()?;
        while let Some(item) = self.stream.as_mut().and_then(I::next) {
            let entry = (self.read, item);
            self.read += 1;
            // A failed read goes straight out. Left in the window, it would let a stream that it
            // cut short drain as if it had ended, in an order that no replay gives.
            if is_fault(&entry.1) {
                return Some(entry);
            }
            if items.len() == *size {
                return Some(std::mem::replace(&mut items[rng.below(*size)], entry));
            }
            items.push(entry);
        }
        self.stream = None;
        (!items.is_empty()).then(|| items.swap_remove(rng.below(items.len())))
    }
}

struct Tally<'a, T> {
    items: &'a mut Vec<T>,
    before: usize,
    read: &'a mut usize,
}

impl<T> Drop for Tally<'_, T> {
    fn drop(&mut self) {
        *self.read += self.items.len() - self.before;
    }
}
