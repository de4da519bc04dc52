//! Files as users save them give the clean file's result, or a message.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use crate::cluster::Cluster;
use crate::command::Folder;

pub const IDENTITY: &str = "func.func @main(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {\nreturn %x : tensor<2x3xf32>\n}";
const VALUES: [f64; 6] = [1.5, -2.0, 3.0, 4.25, 5.0, 600.0];
pub const CLEAN: &str = "[[  1.5  -2.0   3.0]\n [ 4.25   5.0 600.0]]";

pub fn folder() -> Folder {
    let folder = Folder::capped();
    folder.write("identity.mlir", IDENTITY);
    folder
}

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16).to_le_bytes()[..],
        header.as_bytes(),
        data,
    ]
    .concat()
}

fn npz(entry: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive
        .start_file(
            "arg0.npy",
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated),
        )
        .unwrap();
    archive.write_all(entry).unwrap();
    archive.finish().unwrap().into_inner()
}

#[test]
fn numpy_files_of_any_layout_agree() {
    let folder = folder();
    let plain = npy("<f8", "False", "2, 3", &VALUES.map(f64::to_le_bytes).concat());
    let big_endian = npy(
        ">f4",
        "False",
        "2, 3",
        &VALUES.map(|x| (x as f32).to_be_bytes()).concat(),
    );
    let fortran_half = npy(
        "<f2",
        "True",
        "2, 3",
        &[0, 3, 1, 4, 2, 5]
            .map(|i| half::f16::from_f64(VALUES[i]).to_le_bytes())
            .concat(),
    );
    for bytes in [plain, big_endian, fortran_half] {
        folder.write("x.npy", &bytes);
        folder.write("x.npz", npz(&bytes));
        assert_eq!(
            [
                folder.run("run identity.mlir --input arg0=x.npy"),
                folder.run("run identity.mlir --input x.npz")
            ],
            [CLEAN; 2]
        );
    }
}

#[test]
fn pickles_and_headers_that_lie_are_refused() {
    let folder = folder();
    let nested = format!("{}2{}", "(".repeat(100), ")".repeat(100));
    for (entry, words) in [
        (npy("|O", "False", "2, 3", b"\x80\x04pickle"), "not a plain number type"),
        (
            npy("<f8", "False", "2000000,", &[0; 8]),
            "not as long as its header says",
        ),
        (
            npy("<f8", "False", "200000000,", &[0; 8]),
            "more elements than the program takes",
        ),
        (
            npy("<f8", "False", "300000000,", &[0; 8]),
            "limit of 268435456 elements",
        ),
        (npy("<f8", "False", &nested, &[0; 8]), "not a plain number type"),
        (
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}".into(),
            "header is past the limit of 10000 bytes",
        ),
        (npy("<f8", "False", "4294967296, 4294967296", &[0; 8]), "arg0.npy"),
    ] {
        folder.write("x.npz", npz(&entry));
        folder.fails("run identity.mlir --input x.npz", 4, &[words]);
    }
}

#[test]
fn every_output_format_reads_back() {
    let folder = folder();
    folder.write("x.csv", "1.5,-2,3\n4.25,5,600\n");
    folder.write(
        "named.mlir",
        IDENTITY.replace("(%x: tensor<2x3xf32>", "(%x: tensor<2x3xf32> loc(\"result0\")"),
    );
    for (name, extension) in [("", "npz"), ("", "safetensors"), ("arg0=", "npy"), ("arg0=", "csv")] {
        folder.run(&format!("run identity.mlir --input arg0=x.csv --output y.{extension}"));
        assert_eq!(
            folder.run(&format!("run named.mlir --input {name}y.{extension}")),
            CLEAN
        );
    }
}

#[test]
fn tables_from_spreadsheets_agree() {
    let folder = folder();
    for table in [
        "\u{feff}1.5,-2,3\r\n4.25,5,600\r\n",
        "age,dose,weight\n1.5,-2,3\n4.25,5,600",
        "Export of 3 May\n\nage,dose,weight\n\n1.5, -2, 3\n,,\n\"4.25\",5,6e2\n\n",
        "age;dose;weight\r\n1,5;-2;3\r\n4,25;5;600\r\n",
        "1.5;-2;3\n4.25;5;600\n",
        "1.5\t-2\t3\n4.25\t5\t600\n",
    ] {
        folder.write("x.csv", table);
        assert_eq!(folder.run("run identity.mlir --input arg0=x.csv"), CLEAN, "{table}");
    }
}

#[test]
fn a_doubtful_table_is_refused_by_row_and_cause() {
    let folder = folder();
    for (table, words) in [
        ("1.5,-2,3\n4.25,,600\n", ["row 2, column 2", "empty"]),
        ("1.5,n/a,3\n4.25,5,600\n1,2,3\n", ["row 1, column 2", "not a number"]),
        ("1.5,-2,3\n4.25,5,600\ntotal,,\n", ["row 3, column 1", "not a number"]),
        ("1.5,-2,3\n4.25,5\n", ["row 2", "3 columns"]),
        ("1;2;3\n4;1.234;6\n", ["row 2, column 2", "thousands"]),
        ("1,5;2;3\n4;1.25;6\n", ["row 2, column 2", "decimal"]),
        ("1,2,3\n4,\"1,234\",6\n", ["row 2, column 2", "thousands"]),
    ] {
        folder.write("x.csv", table);
        folder.fails("run identity.mlir --input arg0=x.csv", 4, &words);
    }
}

#[test]
fn a_leading_row_that_looks_like_data_is_no_header() {
    let folder = folder();
    for row in [
        "NA,NA,NA",
        "\"$3,855.06\",no,12 kg",
        "?,,-",
        "#DIV/0!,EUR 5,2024-05-03",
        "age,dose,weight\nnull,N/A,",
    ] {
        folder.write("x.csv", format!("{row}\n1.5,-2,3\n4.25,5,600\n"));
        folder.fails("run identity.mlir --input arg0=x.csv", 4, &["column 1 is not a number"]);
    }
}

#[test]
fn put_drops_no_row_that_could_be_a_record() {
    let cluster = Cluster::new("", "");
    for (table, words) in [
        ("NA,NA\n\"$3,855.06\",no\n1,2\n", "row 1, column 1 is not a number"),
        ("age\n30\n\n41\n", "row 3, column 1 is empty"),
        ("30\r\n\"\"\r\n41\r\n", "row 2, column 1 is empty"),
        ("30\r\r41\r", "row 2, column 1 is empty"),
        ("age\n\n30\n41\n", "row 2 is empty"),
        ("30\n41\n\"\"\n", "row 3 is empty"),
        ("1,2\n,\n3,4\n", "row 2 is empty"),
        ("age,dose\npending,refused\n3,4\n", "row 2 follows the header"),
        ("US$5,R$ 6\n3,4\n", "row 1, column 1 is not a number"),
        ("Err:502,n.d.\n3,4\n", "row 1, column 1 is not a number"),
        ("NA\n3,4.5\n", "row 1 is short"),
        ("price\n1,5\n2,25\n", "the header has one column"),
        ("pending,NA\n3,4\n", "row 1 may be a header, but column 2"),
    ] {
        cluster.write("x.csv", table);
        cluster.fails("put table --input x=x.csv --cluster c/owner.toml", 4, &[words]);
    }
}

#[test]
fn put_says_what_it_stored() {
    let cluster = Cluster::new("", "");
    for (table, words) in [
        (
            "Export of 3 May,\n,\nage,dose\n\n1,2\n\n3,4\n5,6\n\n",
            "<3x2xf64>  x.csv, without the headings in rows 1 to 3",
        ),
        (
            "age\r\r\n30\r\r\n41\r\r\n\r\n",
            "<2xf64>  x.csv, without the heading in row 1",
        ),
        ("30\n41\n\n\n", "<2xf64>  x.csv, without the 2 blank lines at its end"),
    ] {
        cluster.write("x.csv", table);
        cluster.fails("put table --input x=x.csv --cluster c/owner.toml", 0, &[words]);
    }
}

#[test]
fn a_shape_that_lacks_a_row_names_the_one_that_was_skipped() {
    let folder = folder();
    folder.write("x.csv", "1.5,-2,3\n,,\n");
    folder.fails(
        "run identity.mlir --input arg0=x.csv",
        4,
        &["has shape [3]", "row 2 is empty"],
    );
}

#[test]
fn any_byte_but_zero_is_true() {
    let folder = folder();
    folder.write("truths.mlir", IDENTITY.replace("2x3xf32", "4xi1"));
    folder.write("x.npy", npy("|b1", "False", "4,", &[0, 1, 2, 254]));
    assert_eq!(
        folder.run("run truths.mlir --input arg0=x.npy"),
        "[False  True  True  True]"
    );
}

#[test]
fn an_output_keeps_its_link_and_its_mode() {
    let folder = Folder::new();
    let run = "run product.mlir --input w=w.csv --input x=x.csv --output";
    let mode = || {
        folder
            .path("results/scores.csv")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777
    };
    std::fs::create_dir(folder.path("results")).unwrap();
    for (target, link) in [
        ("scores.csv", "results/latest.csv"),
        ("results/latest.csv", "out.csv"),
        ("o.csv", "o.csv"),
    ] {
        std::os::unix::fs::symlink(target, folder.path(link)).unwrap();
    }
    folder.run(&format!("{run} out.csv"));
    assert_eq!(
        (&folder.read("results/scores.csv")[..], mode()),
        ("3.5\n-5.5\n1.5\n", 0o600)
    );

    std::fs::set_permissions(folder.path("out.csv"), PermissionsExt::from_mode(0o664)).unwrap();
    folder.run(&format!("{run} out.csv"));
    assert!(folder.path("out.csv").is_symlink() && mode() == 0o664);
    folder.fails(
        &format!("{run} out.csv --report results/scores.csv"),
        2,
        &["a file each"],
    );
    folder.fails(&format!("{run} o.csv"), 1, &["o.csv", "circle"]);
}
