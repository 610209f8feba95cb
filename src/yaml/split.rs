//! Cuts a stream at its `---` lines without parsing it.

/// The text between two separators.
#[derive(Debug, PartialEq)]
pub struct Chunk<'a> {
    pub text: &'a str,
    pub offset: usize,
    pub line: usize,
}

/// The non-blank chunks of a stream. A bare separator is dropped; one with content on its line stays.
pub fn split_documents(stream: &str) -> Vec<Chunk<'_>> {
    let bytes = stream.as_bytes();
    let separators = std::iter::once(0)
        .chain(memchr::memmem::find_iter(bytes, b"\n---").map(|newline| newline + 1))
        .filter(|&at| matches!(&bytes[at..], b"---" | [b'-', b'-', b'-', b' ' | b'\t' | b'\r' | b'\n', ..]));
    let (mut chunks, mut start, mut counted, mut line) = (Vec::new(), 0, 0, 1);
    for end in separators.chain([stream.len()]) {
        let text = &stream[start..end];
        let is_directive = text.starts_with('%') && end < stream.len();
        if !text.trim().is_empty() && !is_directive {
            line += memchr::memchr_iter(b'\n', &bytes[counted..start]).count();
            counted = start;
            chunks.push(Chunk { text, offset: start, line });
        }
        let separator = stream[end..].split_inclusive('\n').next().unwrap_or_default();
        let rest = separator.get(3..).unwrap_or_default().trim();
        start = if rest.is_empty() || rest.starts_with('#') { end + separator.len() } else { end };
    }
    chunks
}

/// The length of the first lines that are blank, comments, or indented by more than `indent`.
pub fn block_length(text: &str, indent: usize) -> usize {
    let (bytes, deeper) = (text.as_bytes(), vec![b' '; indent + 1]);
    let mut starts = std::iter::once(0).chain(memchr::memchr_iter(b'\n', bytes).map(|newline| newline + 1));
    let ends_block = |start: &usize| {
        let line = &bytes[*start..];
        !line.starts_with(&deeper)
            && !matches!(line.iter().find(|byte| !b" \r".contains(byte)), Some(b'\n' | b'#'))
    };
    starts.find(ends_block).unwrap_or(text.len())
}

/// Where the spaces from `at` on end. Much of YAML is indentation, so they are skipped eight at a time.
#[inline]
pub fn after_spaces(bytes: &[u8], mut at: usize) -> usize {
    while let Some(eight) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let spaces =
            (u64::from_le_bytes(*eight) ^ u64::from_le_bytes([b' '; 8])).trailing_zeros() as usize / 8;
        at += spaces;
        if spaces < 8 {
            return at;
        }
    }
    at + bytes.iter().skip(at).take_while(|byte| **byte == b' ').count()
}
