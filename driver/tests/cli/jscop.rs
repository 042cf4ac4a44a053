//! JSCoP files, exchanged with the Polly in `opt-22`.

use crate::steering::program;
use crate::support::{CONURE, Workspace, text};
use serde_json::{Value, json};
use std::fs;
use std::path::PathBuf;

const PRODUCT: &str = "for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) for (long k = 0; k < n; k++)
  C[i][j] += A[i][k] * B[k][j];";
const ROW_SUMS: &str = "for (long i = 0; i < n; i++) {
  double sum = 0;
  for (long j = 1; j < n; j++) sum += A[i][j], B[i + 1][j] = B[i][j + 1] / 2;
  C[i][0] = sum;
}";
pub const IMPORT: &[&str] = &["--raw", "--only-function=kernel", "--import-jscop=."];
const POLLY: &[&str] = &["-polly-process-unprofitable", "-polly-stmt-granularity=bb", "-polly-only-func=kernel"];

/// Gives `input.bc` the form in which Polly takes it.
pub fn simplify(workspace: &Workspace) {
    let passes = "-passes=mem2reg,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate,indvars),simplifycfg,loop-simplify";
    workspace.succeed("opt-22", &[passes, "input.bc", "-o", "input.bc"]);
}

/// A program as simplified IR with names, and its one JSCoP file.
struct Exchange {
    workspace: Workspace,
    path: PathBuf,
    file: Value,
}

impl Exchange {
    fn new(source: &str, export: impl Fn(&Workspace)) -> Exchange {
        let workspace = Workspace::from_c(source, &["-fno-discard-value-names"]);
        simplify(&workspace);
        export(&workspace);
        let mut paths = fs::read_dir(workspace.path("")).unwrap().map(|entry| entry.unwrap().path());
        let path = paths.find(|path| path.extension().is_some_and(|own| own == "jscop")).unwrap();
        Exchange { file: serde_json::from_slice(&fs::read(&path).unwrap()).unwrap(), workspace, path }
    }

    fn from_polly(source: &str, more: &[&str]) -> Exchange {
        let export = ["-passes=polly-custom<export-jscop>", "-disable-output", "input.bc"];
        Exchange::new(source, |workspace| _ = workspace.succeed("opt-22", &[&export, POLLY, more].concat()))
    }

    fn from_conure(source: &str) -> Exchange {
        let export = ["opt", "--raw", "--only-function=kernel", "--export-jscop=.", "input.bc", "-o", "out.bc"];
        Exchange::new(source, |workspace| _ = workspace.succeed(CONURE, &export))
    }

    /// Saves the file with pieces of its text replaced.
    fn edit(&self, edits: &[(&str, &str)]) {
        let replace = |text: String, (old, new): &(&str, &str)| {
            assert!(text.contains(old), "no `{old}` in {text}");
            text.replace(old, new)
        };
        fs::write(&self.path, edits.iter().fold(format!("{:#}", self.file), replace)).unwrap();
    }

    /// Runs the program with the file imported, and returns its loops.
    fn assert_right(&self) -> String {
        let run = self.workspace.assert_right(&[IMPORT, &["--print=ast"]].concat());
        assert!(run.remarks.contains("scheduled as imported") && !run.remarks.contains("warning"), "{}", run.remarks);
        assert!(run.counts_in("kernel").0 > 5, "{}", run.report);
        run.remarks
    }

    #[track_caller]
    fn assert_refused(&self, edits: &[(&str, &str)], complaint: &str) {
        self.edit(edits);
        let output =
            self.workspace.command(CONURE, &[&["opt", "input.bc", "-o", "new.bc"], IMPORT].concat()).output().unwrap();
        let message = text(&output.stderr);
        assert!(!output.status.success() && message.contains("kernel___") && message.contains(complaint), "{message}");
    }
}

#[test]
fn pollys_file_is_imported_with_its_schedule_edited() {
    for naming in [&["-polly-use-llvm-names"][..], &[]] {
        let product = Exchange::from_polly(&program(PRODUCT), naming);
        let size = if naming.is_empty() { "p_0" } else { "n" };
        product.edit(&[("-> [i0, i1, i2]", &format!("-> [floor(i1/8), {size} - i0, i2, i1]"))]);
        assert!(product.assert_right().contains(", c3, c2);"));

        let sums = Exchange::from_polly(&program(ROW_SUMS), naming);
        sums.edit(&[("-> [i0, ", "-> [floor(i0/4), i0, ")]);
        assert!(sums.assert_right().contains("for (c2"));
    }
}

#[test]
fn a_mismatch_or_an_illegal_edit_is_refused_by_name() {
    let sums = Exchange::from_polly(&program(ROW_SUMS), &["-polly-use-llvm-names"]);
    sums.assert_refused(&[("-> [i0, ", "-> [-i0, ")], "the dependence on MemRef_B from Stmt_for_body");
    sums.assert_refused(&[("Stmt_for_body", "Stmt_elsewhere")], "the file has no statement Stmt_for_body");
    sums.assert_refused(
        &[("[n]", "[size]"), ("< n", "< size"), ("+ n", "+ size"), ("= n", "= size"), (" n >", " size >")],
        "no parameter `size`",
    );
    sums.assert_refused(&[("MemRef_A[", "MemRef_Z[")], "no array MemRef_Z");
    sums.assert_refused(&[("MemRef_C[44i0]", "MemRef_C[44i0 + 1]")], "would write elements of MemRef_C");
    sums.assert_refused(&[("MemRef_A[1 + 44i0 + i1]", "MemRef_A[1 + 44i0]")], "takes the place of another value");
}

#[test]
fn a_broken_file_gets_its_field_named_and_a_resaved_one_loads() {
    let product = Exchange::from_conure(&program(PRODUCT));
    product.assert_refused(&[("\"schedule\"", "\"shedule\"")], "`statements[0].schedule` is missing");
    product.assert_refused(&[("\"write\"", "\"store\"")], "`statements[0].accesses[3].kind` is neither");
    product.assert_refused(&[("{  :  }", "{ : n >")], "`context` cannot be read");
    product.assert_refused(&[("\"name\":", "\"name\"")], "not valid JSON: expected `:` at line");
    product.edit(&[]);
    let plain = product.assert_right();
    product.edit(&[("\n", "\r\n\t"), ("{\r\n\t  \"arrays", "\u{feff}{\"arrays")]);
    assert_eq!(product.assert_right(), plain);
}

#[test]
fn a_file_can_narrow_the_context_and_map_a_scalar_to_a_new_array() {
    let mut sums = Exchange::from_conure(&program(ROW_SUMS));
    let relations = sums.file["statements"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .flat_map(|own| own["accesses"].as_array_mut().unwrap());
    for relation in relations.map(|access| &mut access["relation"]) {
        let (instance, cell) = relation.as_str().unwrap().rsplit_once("-> ").unwrap();
        if cell.contains("[]") && instance.contains("[i0") {
            *relation = json!(format!("{instance}-> Sums[i0] }}"));
        }
    }
    sums.file["arrays"].as_array_mut().unwrap().push(json!({ "name": "Sums", "sizes": ["30"], "type": "double" }));
    sums.assert_refused(&[], "reaches outside Sums");
    sums.edit(&[("{  :  }", "{ : n <= 30 }")]);
    sums.assert_right();
    let run = sums.workspace.through_conure(&[IMPORT, &["--stats"]].concat());
    assert!(run.report.contains("4 times it was not true that the imported context holds"), "{}", run.report);
    assert!(run.remarks.contains("1  model.assumed_imported"), "{}", run.remarks);
}

#[test]
fn polly_imports_conures_file() {
    let source = program(PRODUCT).replace("[restrict][44]", "[restrict][n]");
    let mut product = Exchange::from_conure(&source);
    assert_eq!(product.file["arrays"], Exchange::from_polly(&source, &["-polly-use-llvm-names"]).file["arrays"]);
    // Polly 22 aborts on this list, even in a file of its own.
    product.file["arrays"] = json!([]);
    product.edit(&[("-> [0, i0, 0, i1, 0, i2, 0]", "-> [0, i0, 0, i2, 0, i1, 0]")]);
    let import = [
        "-passes=polly-custom<import-jscop;ast>",
        "-polly-print-ast",
        "-polly-use-llvm-names",
        "-disable-output",
        "input.bc",
    ];
    let output = product.workspace.succeed("opt-22", &[&import, POLLY].concat());
    assert!(text(&output.stdout).contains("(c1, c5, c3);"), "{}{}", text(&output.stdout), text(&output.stderr));
}
