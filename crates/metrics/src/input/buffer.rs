/// Room for a block's classes. A small batch is scored in less time than an allocation takes.
pub(crate) struct Buffer {
    small: [i32; 64],
    large: Vec<i32>,
}

impl Buffer {
    #[inline]
    pub fn new() -> Self {
        Self {
            small: [0; 64],
            large: Vec::new(),
        }
    }

    /// Room for `len` classes, holding anything.
    #[inline]
    pub fn take(&mut self, len: usize) -> &mut [i32] {
        if len <= self.small.len() {
            return &mut self.small[..len];
        }
        self.large.resize(len, 0);
        &mut self.large
    }
}
