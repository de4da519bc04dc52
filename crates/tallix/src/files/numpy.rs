//! `.npy` and `.npz`.

use std::io::{Read, Seek, Write};

use npyz::num_complex::Complex;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use tallix_tensor::{Cells, ElementType, Literal, shape};
use zip::write::SimpleFileOptions;

use super::format::{Named, Outcome};

/// As in NumPy.
const MOST_HEADER_BYTES: u32 = 10_000;
/// A header of plain numbers has two.
const MOST_BRACKETS: usize = 8;

/// npyz allocates whatever length a header claims, and takes exponential time over nested brackets.
fn header(file: &mut impl Read) -> Outcome<NpyHeader> {
    let mut bytes = Vec::new();
    // A magic word of six bytes, two of version, and the length: two bytes in version 1, and four later.
    file.take(12).read_to_end(&mut bytes)?;
    let rest = match bytes[..] {
        [0x93, b'N', _, _, _, _, 1, _, low, high, _, _] => u16::from_le_bytes([low, high]).saturating_sub(2).into(),
        [0x93, b'N', _, _, _, _, _, _, a, b, c, d] => u32::from_le_bytes([a, b, c, d]),
        _ => 0,
    };
    if rest > MOST_HEADER_BYTES {
        return Err(format!("its header is past the limit of {MOST_HEADER_BYTES} bytes").into());
    }
    file.take(rest.into()).read_to_end(&mut bytes)?;
    if bytes.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err("its type is not a plain number type".into());
    }
    Ok(NpyHeader::from_reader(&bytes[..])?)
}

/// Takes its elements from `room`.
pub fn read(mut file: impl Read, room: &mut usize) -> Outcome<Literal> {
    let header = header(&mut file)?;
    let unsupported = || {
        let advice = "save one array for each argument, with no nested dicts, and bfloat16 as float32";
        format!(
            "its type {} is not a plain number type; {advice}",
            header.dtype().descr()
        )
    };
    let DType::Plain(kind) = header.dtype() else {
        return Err(unsupported().into());
    };
    // A complex number is read as its two parts, along a new last axis.
    let is_complex = kind.type_char() == TypeChar::Complex;
    let size = kind.size_field().min(32) as usize >> usize::from(is_complex);
    let element = match kind.type_char() {
        TypeChar::Bool => Some(ElementType::Bool),
        TypeChar::Complex => ElementType::from_name(&format!("f{}", 8 * size)),
        letter @ (TypeChar::Int | TypeChar::Uint | TypeChar::Float) => {
            ElementType::from_name(&format!("{}{}", letter.to_str(), 8 * size))
        }
        _ => None,
    };
    let element = element.ok_or_else(unsupported)?;
    let mut shape = header.shape().iter().map(|&size| size as usize).collect::<Vec<_>>();
    let rank = shape.len();
    shape.extend(is_complex.then_some(2));
    if !shape::is_within_limit(&shape) {
        return Err(format!(
            "its shape {shape:?} is past the limit of {} elements",
            shape::MAX_ELEMENTS
        )
        .into());
    }
    *room = room
        .checked_sub(shape::count(&shape))
        .ok_or_else(|| format!("with its shape {shape:?}, the file has more elements than the program takes"))?;
    // Reading one byte more reaches the end, where an archive checks its checksum.
    let mut bytes = Vec::new();
    file.take((shape::count(&shape) * size) as u64 + 1)
        .read_to_end(&mut bytes)?;
    if kind.endianness() == Endianness::Big {
        bytes.chunks_mut(size).for_each(<[u8]>::reverse);
    }
    let mut axes: Vec<_> = (0..shape.len()).collect();
    if header.order() == Order::Fortran {
        shape[..rank].reverse();
        axes[..rank].reverse();
    }
    let stored = Literal::from_bytes(element, &shape, &bytes).ok_or("its data is not as long as its header says")?;
    Ok(Literal::from_cells(element, stored.cells().transpose(&axes)))
}

pub fn read_archive(file: impl Read + Seek, mut room: usize) -> Outcome<Named> {
    let mut archive = zip::ZipArchive::new(file)?;
    let count = archive.len();
    let mut tensors = Vec::new();
    for index in 0..count {
        let entry = archive.by_index(index)?;
        let name = entry.name()?.into_owned();
        let tensor = read(entry, &mut room).map_err(|error| format!("{name}: {error}"))?;
        tensors.push((name.strip_suffix(".npy").unwrap_or(&name).into(), tensor));
    }
    Ok(tensors)
}

/// The last axis of a complex tensor has its two parts.
pub fn write(file: impl Write, literal: &Literal, is_complex: bool) -> Outcome<()> {
    if is_complex {
        return write_complex(file, literal);
    }
    let element = literal.element;
    let size = literal.element.bits().div_ceil(8);
    let letter = match element {
        ElementType::Bool => 'b',
        ElementType::Signed(_) => 'i',
        ElementType::Unsigned(_) => 'u',
        ElementType::Float(_) => 'f',
    };
    let dtype = DType::Plain(format!("{}{letter}{size}", if size == 1 { '|' } else { '<' }).parse()?);
    let shape: Vec<_> = literal.shape().iter().map(|&size| size as u64).collect();
    let cells = literal.cells().elements();
    macro_rules! write_as {
        ($convert:expr) => {{
            let mut writer = npyz::WriteOptions::new()
                .dtype(dtype)
                .shape(&shape)
                .writer(file)
                .begin_nd()?;
            writer.extend(cells.iter().copied().map($convert))?;
            Ok(writer.finish()?)
        }};
    }
    match (letter, size) {
        ('b', _) => write_as!(|cell| cell != 0),
        ('i', 1) => write_as!(|cell| cell as i8),
        ('i', 2) => write_as!(|cell| cell as i16),
        ('i', 4) => write_as!(|cell| cell as i32),
        ('i', _) => write_as!(|cell| cell as i64),
        ('u', 1) => write_as!(|cell| cell as u8),
        ('u', 2) => write_as!(|cell| cell as u16),
        ('u', 4) => write_as!(|cell| cell as u32),
        ('u', _) => write_as!(|cell| cell),
        (_, 2) => write_as!(|cell| half::f16::from_bits(cell as u16)),
        (_, 4) => write_as!(|cell| f32::from_bits(cell as u32)),
        _ => write_as!(f64::from_bits),
    }
}

fn write_complex(file: impl Write, pairs: &Literal) -> Outcome<()> {
    let shape: Vec<_> = pairs.shape()[..pairs.shape().len() - 1]
        .iter()
        .map(|&size| size as u64)
        .collect();
    let parts = pairs.floats();
    let numbers = parts.as_chunks().0.iter();
    if pairs.element == ElementType::F32 {
        let mut writer = npyz::WriteOptions::new()
            .default_dtype()
            .shape(&shape)
            .writer(file)
            .begin_nd()?;
        writer.extend(numbers.map(|&[re, im]| Complex::new(re as f32, im as f32)))?;
        Ok(writer.finish()?)
    } else {
        let mut writer = npyz::WriteOptions::new()
            .default_dtype()
            .shape(&shape)
            .writer(file)
            .begin_nd()?;
        writer.extend(numbers.map(|&[re, im]| Complex::new(re, im)))?;
        Ok(writer.finish()?)
    }
}

pub fn write_archive(file: impl Write + Seek, tensors: &Named, complex: &[bool]) -> Outcome<()> {
    let mut archive = zip::ZipWriter::new(file);
    for ((name, literal), &is_complex) in tensors.iter().zip(complex) {
        archive.start_file(
            format!("{name}.npy"),
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
        )?;
        let mut entry = std::io::BufWriter::new(&mut archive);
        write(&mut entry, literal, is_complex)?;
        entry.flush()?;
    }
    Ok(archive.finish().map(drop)?)
}
