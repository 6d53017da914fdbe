//! Packs the tools under test with `scripts/package`, and uses what comes out. It needs dpkg and
//! lintian. `.ci/run` runs it on the static tools that a release has.

use kq_tests::{Kq, bin_dir, manual};

#[test]
fn both_packages_hold_working_tools_with_their_man_pages_and_completions() {
    let kq = Kq::new();
    // The harness's own home has no Rust toolchain, which lists the crates' licences.
    let mut package =
        std::process::Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/package"));
    let out = kq.path("out");
    assert!(package.arg("--tools").arg(bin_dir()).arg(&out).status().unwrap().success());
    kq.sh("mkdir -p tar/share own; chmod 700 tar/share; ln -s ../own tar/bin").ok();
    kq.sh("dpkg-deb -x out/kq_*.deb deb; tar -xf out/kq-*.tar.gz -C tar --strip-components 1").ok();
    kq.sh("stat -c %a tar/share; ls own").prints("700\nkq-admin\nkq-consume\nkq-produce\n");
    kq.sh("dpkg-deb -f out/kq_*.deb Version").prints(concat!(env!("CARGO_PKG_VERSION"), "\n"));

    kq.sh("lintian --fail-on error out/kq_*.deb").run().exits(0);
    let tutorial = String::from_utf8(kq.read("deb/usr/share/doc/kq/docs/guides/tutorial.md"));
    let path = format!("{}:/usr/bin:/bin", kq.path("deb/usr/bin").display());
    manual::check(&Kq::new(), &tutorial.unwrap(), |shell| shell.env("PATH", path));

    for (tree, zsh) in [("deb/usr", "vendor-completions"), ("tar", "site-functions")] {
        kq.sh(format!("{tree}/bin/kq-produce t --partitions 1 -m x; {tree}/bin/kq-consume t -g g"))
            .prints("x\n");
        for tool in ["kq-produce", "kq-consume", "kq-admin"] {
            kq.sh(format!(
                "cd {tree}; bin/{tool} --generate man >page; zcat share/man/man1/{tool}.1.gz | cmp - page
                 grep -q '^#compdef {tool}' share/zsh/{zsh}/_{tool}
                 grep -q 'complete -c {tool}' share/fish/vendor_completions.d/{tool}.fish
                 grep -q '^rdkafka v' share/doc/kq/copyright; test -s share/doc/kq/docs/guides/tutorial.md
                 zgrep -q '^==> rdkafka-sys-.*/librdkafka/LICENSE <==' share/doc/kq/notices.gz"
            ))
            .ok();
        }
        let tab = format!(
            ". {tree}/share/bash-completion/completions/kq-consume
             COMP_WORDS=(kq-consume t --dead) COMP_CWORD=2
             $(complete -p kq-consume | grep -o '_kq[^ ]*') kq-consume --dead t; echo $COMPREPLY"
        );
        kq.cmd(["bash", "-c", &tab]).prints("--dead-letter\n");
    }
}
