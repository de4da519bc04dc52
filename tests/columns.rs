//! A table's columns by name, and its missing cells.

use crate::cluster::Cluster;
use crate::files::{CLEAN, IDENTITY, folder};

const RUN: &str = "run identity.mlir --input arg0=x.csv";
const NAMES: &str = "--columns age,dose,weight";
const REORDERED: &str = "weight,age,dose\n3,1.5,-2\n600,4.25,5\n";
const OWNER: &str = "--cluster c/owner.toml";

#[test]
fn columns_are_picked_and_ordered_by_name() {
    let folder = folder();
    for table in [
        REORDERED,
        "id,Weight,note, age ,dose\nA 1,3,\"fine, thanks\",1.5,-2\nB 2,600,,4.25,5\n",
        "Export of 3 May 2024;;;\r\n\r\n;weight;age;dose;\r\n0;3;1,5;-2;\r\n1;600;4,25;5;\r\n",
        "\u{feff}name\tdose\tage\tweight\nAda\t-2\t1.5\t3\nBo\t5\t4.25\t600",
    ] {
        folder.write("x.csv", table);
        assert_eq!(folder.run(&format!("{RUN} {NAMES}")), CLEAN, "{table}");
    }
    assert_eq!(folder.run(&format!("{RUN} --columns arg0=age,dose,weight")), CLEAN);
}

#[test]
fn a_header_that_is_not_read_gets_a_note() {
    let folder = folder();
    let is_noted = |table: &str, flags: &str| {
        folder.write("x.csv", table);
        let (_, _, messages) = folder.try_run(&format!("{RUN} {flags}"));
        messages.contains("note: the columns of x.csv are taken in their order")
    };
    assert!(is_noted(REORDERED, ""));
    assert!(!is_noted(REORDERED, NAMES));
    assert!(!is_noted("1.5,-2,3\n4.25,5,600\n", ""));
}

#[test]
fn a_table_that_does_not_match_its_names_is_refused() {
    let folder = folder();
    for (table, words) in [
        ("1.5,-2,3\n4.25,5,600\n", "no header with the column \"age\""),
        (
            "age,dose,mass\n1.5,-2,3\n4.25,5,600\n",
            "no header with the column \"weight\"",
        ),
        ("age,dose,weight,age\n1,2,3,4\n5,6,7,8\n", "the column \"age\" twice"),
        (
            "age,dose,weight\n1,5,-2,3\n4,25,5,600\n",
            "row 2 does not have the 3 columns",
        ),
        ("id,age,dose,weight\nA,1,2,3\nTotal,1,2,3\n", "row 3 looks like a total"),
        ("age,dose,weight\n", "no row below its header"),
    ] {
        folder.write("x.csv", table);
        folder.fails(&format!("{RUN} {NAMES}"), 4, &[words]);
    }
    folder.write("x.csv", REORDERED);
    for (flag, words) in [
        ("age,dose", "names 2 for arg0"),
        ("age,age,dose", "each once"),
        ("arg7=age,dose,weight", "arg7 is no argument"),
    ] {
        folder.fails(&format!("{RUN} --columns {flag}"), 2, &[words]);
    }
}

#[test]
fn a_separator_at_the_end_of_each_row_adds_no_column() {
    let folder = folder();
    for table in ["1.5,-2,3,\n4.25,5,600,\n", "a;b;c;\n1.5;-2;3;\n4.25;5;600\n"] {
        folder.write("x.csv", table);
        assert_eq!(folder.run(RUN), CLEAN, "{table}");
        assert_eq!(folder.run(&format!("{RUN} --numbers float")), CLEAN, "{table}");
    }
}

#[test]
fn missing_cells_are_nan_with_floats() {
    let folder = folder();
    let nans = |output: String| {
        let cells = output.split([' ', '\n', '[', ']']).filter(|cell| !cell.is_empty());
        Vec::from_iter(cells.map(|cell| cell.eq_ignore_ascii_case("nan")))
    };
    for (table, expected) in [
        ("1.5,,3.5\nNA,5.5,n/a\n", [false, true, false, true, false, true]),
        (
            "a,b,c\nNA,NA,NA\n4.5,5.5,6.5\n",
            [true, true, true, false, false, false],
        ),
        ("a,b,c\n1.5,2.5,\n4.5,5.5,\n", [false, false, true, false, false, true]),
        ("a,b,c\n1.5,2.5,3.5\n,,\n", [false, false, false, true, true, true]),
    ] {
        folder.write("x.csv", table);
        assert_eq!(nans(folder.run(&format!("{RUN} --numbers float"))), expected, "{table}");
    }
    folder.write("x.csv", "1.5,,3\n4,5,6\n");
    folder.fails(RUN, 4, &["row 1, column 2 is empty", "--numbers float"]);
    folder.write("whole.mlir", IDENTITY.replace("f32", "i32"));
    folder.fails(
        "run whole.mlir --input arg0=x.csv --numbers float",
        4,
        &["a missing cell"],
    );
}

fn cluster() -> Cluster {
    let cluster = Cluster::new("", "");
    cluster.write("identity.mlir", IDENTITY);
    cluster.write("x.csv", REORDERED);
    cluster
}

#[test]
fn a_stored_value_matches_a_later_file_against_its_columns() {
    let cluster = cluster();
    let put = format!("put ward --input arg0=x.csv {OWNER}");
    cluster.run(&format!("{put} {NAMES}"));
    for _ in 0..2 {
        cluster.write("x.csv", "dose,weight,age,id\n-2,3,1.5,A\n5,600,4.25,B\n");
        cluster.run(&put);
        assert_eq!(cluster.run(&format!("get ward {OWNER}")), CLEAN);
    }
    cluster.write("x.csv", "a,b,c\n1.5,-2,3\n4.25,5,600\n");
    cluster.fails(&put, 4, &["no header with the column \"age\""]);
    cluster.run(&format!("{put} --columns a,b,c"));
}

#[test]
fn a_model_records_the_columns_of_the_table_that_it_is_run_on() {
    let cluster = cluster();
    cluster.run(&format!(
        "put model --input w=w.csv --columns x=age,dose,weight {OWNER}"
    ));
    cluster.write("x.csv", "weight,dose,age\n0.25,3,2\n");
    let scores = cluster.run(&format!("run product.mlir --stored model --input x=x.csv {OWNER}"));
    assert_eq!(scores, "[ 3.5 -5.5  1.5]");
}

#[test]
fn a_plan_matches_its_runners_file_and_its_review_names_the_columns() {
    let cluster = cluster();
    cluster.run(&format!("propose echo identity.mlir {NAMES} {OWNER}"));
    assert!(
        cluster
            .run(&format!("review echo {OWNER}"))
            .contains(r#""age", "dose", "weight""#)
    );
    let run = format!("run --plan echo --input arg0=x.csv {OWNER}");
    assert_eq!(cluster.run(&run), CLEAN);
    cluster.write("x.csv", "1.5,-2,3\n4.25,5,600\n");
    cluster.fails(&run, 4, &["no header"]);
}

#[test]
fn two_values_with_their_columns_in_different_orders_are_refused() {
    let cluster = cluster();
    cluster.write("x.csv", "weight,dose,age\n0.25,3,2\n");
    cluster.run(&format!("put north --input w=x.csv {NAMES} {OWNER}"));
    cluster.run(&format!("put south --input x=x.csv --columns weight,dose,age {OWNER}"));
    for command in ["run", "propose both"] {
        let command = format!("{command} product.mlir --stored north --stored south {OWNER}");
        cluster.fails(&command, 4, &["put the values with the same --columns"]);
    }
}
