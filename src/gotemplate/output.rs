//! What a file printed, and which part of its source printed what.

use bstr::ByteSlice;

/// What Go prints for nil, and Helm then deletes.
pub(super) const NO_VALUE: &[u8] = b"<no value>";

#[derive(Default)]
pub struct Output {
    pub text: Vec<u8>,
    pub map: SourceMap,
}

/// Which part of a file's source wrote each part of its output.
#[derive(Default)]
pub struct SourceMap {
    marks: Vec<Mark>,
}

struct Mark {
    output: usize,
    source: u32,
    verbatim: bool,
}

impl SourceMap {
    /// The offset in the source of the text or action that wrote this offset of the output.
    pub fn source_offset(&self, offset: usize) -> usize {
        match self.marks[..self.marks.partition_point(|mark| mark.output <= offset)].last() {
            Some(mark) if mark.verbatim => mark.source as usize + offset - mark.output,
            Some(mark) => mark.source as usize,
            None => 0,
        }
    }
}

impl Output {
    /// What is printed next comes from this offset of the source.
    pub(super) fn mark(&mut self, source: u32, verbatim: bool) {
        self.map.marks.pop_if(|last| last.output == self.text.len());
        self.map.marks.push(Mark { output: self.text.len(), source, verbatim });
    }

    /// About the memory that it takes.
    pub(super) fn weight(&self) -> usize {
        self.text.len() + size_of_val(&self.map.marks[..])
    }

    pub(super) fn drop_no_value(&mut self) {
        let found: Vec<usize> = self.text.find_iter(NO_VALUE).collect();
        if !found.is_empty() {
            self.text = self.text.replace(NO_VALUE, b"");
            for mark in &mut self.map.marks {
                let removed = found.partition_point(|at| *at < mark.output) * NO_VALUE.len();
                mark.output = mark.output.saturating_sub(removed);
            }
        }
    }
}
