//! Mutations that keep an input well formed, and so get past the first check.

use libfuzzer_sys::fuzzer_mutate;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A change to an input, or nothing if it does not apply.
type Mutation = fn(&[u8], &mut ChaCha8Rng) -> Option<Vec<u8>>;

const NUMBERS: [i128; 12] = [0, 1, 2, 3, 8, 16, 64, 129, -1, 1 << 28, (1 << 63) - 1, i128::MIN];
const ELEMENTS: [&str; 9] = ["i1", "i4", "i8", "ui8", "i32", "ui64", "bf16", "f32", "f64"];

/// The body of a `fuzz_mutator!`: now and then a sample, and otherwise `mutation` or libFuzzer's own in equal parts.
pub fn mutate(
    data: &mut [u8],
    size: usize,
    most: usize,
    seed: u32,
    samples: &[impl AsRef<[u8]>],
    mutation: Mutation,
) -> usize {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed.into());
    let changed = match rng.random_range(0..100) {
        0 => samples.choose(rng).map(|sample| sample.as_ref().to_vec()),
        1..50 => mutation(&data[..size], rng),
        _ => None,
    };
    match changed.filter(|changed| changed.len() <= most) {
        Some(changed) => {
            data[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => fuzzer_mutate(data, size, most),
    }
}

/// Replaces a number, an element type or a word, once or wherever it stands, so that types often still agree.
pub fn text(input: &[u8], rng: &mut ChaCha8Rng) -> Option<Vec<u8>> {
    let text = str::from_utf8(input).ok()?;
    let words: Vec<_> = text
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let word = *words.choose(rng)?;
    let mut parts = word.split('x').map(String::from).collect::<Vec<_>>();
    let part = rng.random_range(0..=word.matches('x').count());
    let new = match &parts[part][..] {
        size if size.parse::<u64>().is_ok() && parts.len() > 1 => {
            return Some(
                text.replace(&format!("{size}x"), &format!("{}x", NUMBERS.choose(rng)?))
                    .into(),
            );
        }
        element if ELEMENTS.contains(&element) => return Some(text.replace(element, ELEMENTS.choose(rng)?).into()),
        number if number.parse::<u64>().is_ok() => {
            parts[part] = NUMBERS.choose(rng)?.to_string();
            parts.join("x")
        }
        _ => words.choose(rng)?.to_string(),
    };
    let start = word.as_ptr().addr() - text.as_ptr().addr();
    Some(
        if rng.random() {
            text.replace(word, &new)
        } else {
            [&text[..start], &new, &text[start + word.len()..]].concat()
        }
        .into(),
    )
}

/// The number, the wire type and the body of each field, if these bytes are a protobuf message.
pub fn fields(mut bytes: &[u8]) -> Option<Vec<(u32, WireType, Vec<u8>)>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).ok()?;
        let length = match wire_type {
            WireType::Varint => bytes.iter().position(|&byte| byte < 0x80)? + 1,
            WireType::LengthDelimited => decode_varint(&mut bytes).ok()? as usize,
            _ => return None,
        };
        fields.push((number, wire_type, bytes.split_off(..length)?.to_vec()));
    }
    Some(fields)
}

pub fn message(fields: impl IntoIterator<Item = (u32, WireType, Vec<u8>)>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (number, wire_type, body) in fields {
        encode_key(number, wire_type, &mut bytes);
        if wire_type == WireType::LengthDelimited {
            encode_varint(body.len() as u64, &mut bytes);
        }
        bytes.extend(body);
    }
    bytes
}

/// Drops, repeats, adds or changes one field at any depth, and mends the lengths around it.
pub fn protobuf(input: &[u8], rng: &mut ChaCha8Rng) -> Option<Vec<u8>> {
    let mut fields = fields(input).filter(|fields| !fields.is_empty())?;
    let place = rng.random_range(0..fields.len());
    let mut number = Vec::new();
    encode_varint(*NUMBERS.choose(rng)? as u64, &mut number);
    match (rng.random_range(0..16), &fields[place]) {
        (0, _) => drop(fields.remove(place)),
        (1, field) => fields.push(field.clone()),
        (2, field) => fields.push((rng.random_range(1..9), field.1, field.2.clone())),
        (3, _) => fields.push((rng.random_range(1..9), WireType::Varint, number)),
        (_, (_, WireType::Varint, _)) => fields[place].2 = number,
        (4..8, (_, _, body)) if body.len() <= 4 => fields[place].2 = number,
        (_, (_, _, body)) => fields[place].2 = protobuf(body, rng).or_else(|| text(body, rng))?,
    }
    Some(message(fields))
}
