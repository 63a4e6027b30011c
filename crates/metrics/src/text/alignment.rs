//! Edit distance and the longest common subsequence, 64 rows of their tables at a time.

use super::corpus::Sentence;

impl Sentence {
    /// Runs `strip` for each 64 tokens of the hypothesis. It gets their number, a mask for each
    /// token of where it stands among them, the reference, and what the strip above left in each
    /// column, which starts as `carry`.
    fn for_strips(
        &mut self,
        reference: usize,
        carry: i8,
        mut strip: impl FnMut(usize, &[u64], &[u32], &mut [i8]),
    ) {
        let reference = self.texts.references().nth(reference).unwrap_or_default();
        self.masks
            .resize(self.texts.vocabulary.max(self.masks.len()), 0);
        self.carries.clear();
        self.carries.resize(reference.len(), carry);
        for tokens in self.texts.hypothesis().chunks(64) {
            tokens
                .iter()
                .enumerate()
                .for_each(|(row, &token)| self.masks[token as usize] |= 1 << row);
            strip(tokens.len(), &self.masks, reference, &mut self.carries);
            tokens
                .iter()
                .for_each(|&token| self.masks[token as usize] = 0);
        }
    }

    /// The fewest insertions, deletions and substitutions that give the first reference, by Myers'
    /// method: a column is kept as the rows at which it rises and those at which it falls.
    pub fn edit_distance(&mut self) -> usize {
        self.for_strips(0, 1, |rows, masks, reference, carries| {
            let (mut rises, mut falls) = (u64::MAX, 0u64);
            for (&token, carry) in reference.iter().zip(carries) {
                let (came_up, came_down) = (u64::from(*carry > 0), u64::from(*carry < 0));
                let vertical = masks[token as usize] | falls;
                let equal = masks[token as usize] | came_down;
                let horizontal = ((equal & rises).wrapping_add(rises) ^ rises) | equal;
                let (up, down) = (falls | !(horizontal | rises), rises & horizontal);
                *carry = (up >> (rows - 1) & 1) as i8 - (down >> (rows - 1) & 1) as i8;
                let (up, down) = (up << 1 | came_up, down << 1 | came_down);
                (rises, falls) = (down | !(vertical | up), up & vertical);
            }
        });
        let along_the_bottom: isize = self.carries.iter().map(|&step| isize::from(step)).sum();
        self.texts
            .hypothesis()
            .len()
            .saturating_add_signed(along_the_bottom)
    }

    /// The length of the longest subsequence shared with a reference.
    pub fn common_subsequence(&mut self, reference: usize) -> usize {
        let mut len = 0;
        self.for_strips(reference, 0, |_, masks, reference, carries| {
            // A cleared bit is a row at which the length grows.
            let mut flat = u64::MAX;
            for (&token, carry) in reference.iter().zip(carries) {
                let matched = flat & masks[token as usize];
                let sum = u128::from(flat) + u128::from(matched) + *carry as u128;
                (flat, *carry) = (sum as u64 | (flat & !matched), (sum >> 64) as i8);
            }
            len += flat.count_zeros() as usize;
        });
        len
    }
}
