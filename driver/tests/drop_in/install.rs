//! conure away from its build folder.

use crate::project::{Project, c_project};

#[test]
fn the_archive_and_the_debian_package_are_complete() {
    let (project, expected) = c_project();
    project
        .succeed("\"$SOURCE/scripts/package\" \"$PROGRAMS\" dist; tar xf dist/*.tar.gz; dpkg-deb -x dist/*.deb root");
    for prefix in ["conure-*-linux", "root/usr"] {
        let build = format!("rm -rf 'a cache'; {prefix}/bin/conure-cc -O3 main.c product.c; ./a.out");
        project.assert_optimized(&build, "product", &expected);
        project.succeed(&format!("{prefix}/bin/conure-llvm-ar --version"));
        assert!(project.succeed(&format!("zcat {prefix}/share/man/man1/conure-opt.1.gz")).out.contains("parallel"));
        let complete = "COMP_WORDS=(conure doc) COMP_CWORD=1; _conure conure doc conure; echo $COMPREPLY";
        let completed =
            project.succeed(&format!("bash -c '. {prefix}/share/bash-completion/completions/conure; {complete}'"));
        assert_eq!(completed.out, "doctor\n");
    }
}

#[test]
fn the_plugin_is_unpacked_where_only_its_user_can_write() {
    let project = Project::new("make");
    let modes = "plugin=$(umask 0; conure plugin); stat -c %a \"$plugin\" \"${plugin%/*}\" \"${plugin%/*/*}\"";
    assert_eq!(project.succeed(modes).out, "600\n700\n700\n");
    // A file that was cut short is written again.
    project.succeed(": >\"$(conure plugin)\"; conure cc -O3 -c product.c");

    let elsewhere = project.succeed("chmod 777 'a cache/conure'; mkdir temporary; TMPDIR=temporary conure plugin");
    assert!(elsewhere.out.contains("/temporary/conure-"), "{elsewhere:?}");
    let nowhere = project.run("chmod 777 temporary/*; TMPDIR=temporary conure plugin");
    assert!(nowhere.code == Some(1) && nowhere.err.contains("only you can write"), "{nowhere:?}");
}

#[test]
fn the_doctor_tries_each_tool_and_names_what_is_missing() {
    let project = Project::new("make");
    let healthy = project.succeed("CONURE_GPU=off conure doctor").out;
    assert!(healthy.contains("GPU      NO  --gpu builds, but"), "{healthy}");
    assert_eq!(healthy.matches(" ok ").count(), 6, "{healthy}");
    let bare = project.run("PATH=/nowhere \"$PROGRAMS/conure\" doctor");
    assert!(bare.out.contains("Rust     NO  cannot run rustc"), "{bare:?}");
}
