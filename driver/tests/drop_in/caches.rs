//! ccache, sccache and distcc work through conure, and leave no stale object.

use crate::project::Project;

/// Compiles through a cache as the manual says, with each of several flags and plans. Each object must be that of no cache.
fn assert_never_stale(project: &Project, cached: &str) {
    project.succeed("CONURE_FLAGS=--save-plans=first.plans conure cc -O3 -c product.c");
    project.succeed("CONURE_FLAGS='--save-plans=second.plans --register-tile=2x1' conure cc -O3 -c product.c");
    let planned = |which: &str| format!("cp {which}.plans my.plans; export CONURE_FLAGS=\"--plans='$PWD/my.plans'\"");
    let mut objects = Vec::new();
    for setting in [
        "unset CONURE_FLAGS",
        "export CONURE_FLAGS=--parallel",
        &planned("second"),
        &planned("first"),
        "unset CONURE_FLAGS",
    ] {
        project.succeed(&format!("{setting}; conure cc -O3 -c product.c -o fresh.o; {cached} -O3 -c product.c -o cached.o; cmp fresh.o cached.o"));
        objects.push(std::fs::read(project.path("cached.o")).unwrap());
    }
    assert!(objects[0] != objects[1] && objects[2] != objects[3]);
}

#[test]
fn ccache_follows_the_flags_and_the_plans() {
    let project = Project::new("make");
    assert_never_stale(&project, "CCACHE_DIR=ccache CCACHE_COMPILERCHECK='conure fingerprint' ccache conure-cc");
    assert!(project.succeed("CCACHE_DIR=ccache ccache --print-stats").out.contains("direct_cache_hit\t1\n"));
}

/// A port of the loopback interface that is free now.
fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
fn sccache_follows_the_flags_and_the_plans() {
    let project = Project::new("make");
    let sccache =
        format!("SCCACHE_DIR=\"$PWD/sccache\" SCCACHE_SERVER_PORT={} SCCACHE_IDLE_TIMEOUT=60 sccache", free_port());
    assert_never_stale(&project, &format!("{sccache} conure-cc -frandom-seed=$(conure fingerprint)"));
    let statistics = project.succeed(&format!("{sccache} --stop-server")).out;
    assert!(statistics.lines().any(|line| line.split_whitespace().eq(["Cache", "hits", "1"])), "{statistics}");
}

#[test]
fn distcc_takes_the_flags_from_the_command_line() {
    let (project, port) = (Project::new("make"), free_port());
    let server = format!(
        "distccd --daemon --listen 127.0.0.1 --allow 127.0.0.1 --port {port} --enable-tcp-insecure --lifetime 60"
    );
    let client = format!("DISTCC_DIR=distcc DISTCC_FALLBACK=0 DISTCC_HOSTS=127.0.0.1:{port} distcc");
    project.succeed(&format!("mkdir distcc; env -u CONURE_FLAGS -u XDG_CACHE_HOME {server} >/dev/null 2>&1; sleep 1"));
    project.succeed(&format!(
        "unset CONURE_FLAGS; {client} \"$PROGRAMS/conure-cc\" -O3 -mllvm=-conure=--instrument -c product.c"
    ));
    let run = project.succeed("clang-22 main.c product.o -o program; ./program");
    assert!(run.err.contains("new code ran 1 times"), "{run:?}");
}
