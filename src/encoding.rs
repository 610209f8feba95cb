//! Base64 as Go, and so Helm and the API server, read it.

use data_encoding::{BASE64, Encoding, HEXLOWER};

/// As Go decodes: line breaks are skipped, spare bits are not checked, and nothing follows the padding.
pub fn decode(encoding: &Encoding, text: &[u8]) -> Result<Vec<u8>, usize> {
    if !text[..text.len().saturating_sub(2)].contains(&b'=')
        && let Ok(bytes) = encoding.decode(text)
    {
        return Ok(bytes);
    }
    let mut lenient = encoding.specification();
    lenient.ignore.push_str("\r\n");
    lenient.check_trailing_bits = false;
    let is_data = |byte: &u8| lenient.symbols.as_bytes().contains(byte);
    let padding = text.iter().position(|byte| *byte == b'=').unwrap_or(text.len());
    let is_stray = |(at, byte): &(usize, &u8)| !b"=\r\n".contains(byte) && (*at > padding || !is_data(byte));
    if let Some((at, _)) = text.iter().enumerate().find(is_stray) {
        return Err(at.min(padding));
    }
    lenient.encoding().map_err(|_| 0usize)?.decode(text).map_err(|error| error.position)
}

pub fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    decode(&BASE64, text).ok()
}

pub fn hex(bytes: &[u8]) -> String {
    HEXLOWER.encode(bytes)
}
