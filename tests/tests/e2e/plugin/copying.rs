//! `cp`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;

#[tokio::test]
async fn cp_copies_files_and_folders_both_ways_and_past_the_download_cap() -> Result<()> {
    let (g, person) = start().await?;
    let sandbox = provide(&g, SANDBOX, "box", json!({"template": "base"})).await?;
    let (at, awkward) = (|path: &str| person.home.join(path), format!("-a 'b'\n$c é{}", "x".repeat(120)));
    fs::create_dir_all(at("tree/deep/empty"))?;
    fs::write(at("tree/deep").join(&awkward), noise(3 << 20))?;
    fs::write(at("tree/run.sh"), "")?;
    fs::set_permissions(at("tree/run.sh"), fs::Permissions::from_mode(0o751))?;
    symlink("../run.sh", at("tree/deep/link"))?;

    fs::set_permissions(at("tree/deep/empty"), fs::Permissions::from_mode(0o555))?;
    fs::set_permissions(at("tree"), fs::Permissions::from_mode(0o700))?;
    fs::write(at("tree/é:ü"), "new")?;

    // What is there keeps its mode, and a link to a folder is followed, under busybox and with GNU's tools.
    let other = provide(&g, SANDBOX, "other", json!({"template": "interpreter"})).await?;
    for target in [&sandbox, &other] {
        let prepare =
            "mkdir -m 1777 /shared /real /real/empty && ln -s /real /shared/deep && cp /bin/sleep /root/sleep";
        g.lizard.run(target.id(), &format!("{prepare} && (/root/sleep 600 >/dev/null 2>&1 &)")).await?;
        for copy in ["tree/. NAME:/shared", "tree/. NAME:/shared", "tree/é:ü NAME:~/sleep"] {
            person.ok(&format!("cp {}", copy.replace("NAME", target.name()))).await?;
        }
        let look = "stat -c %a /shared /real /real/empty /shared/run.sh; readlink /shared/deep; readlink /real/link; cat /root/sleep";
        prints(&g, target, look, "1777\n1777\n1777\n751\n/real\n../run.sh\nnew").await?;
    }

    person.ok("cp tree box:/app").await?;
    person.ok("cp tree/run.sh box:new/").await?;
    g.lizard.run(sandbox.id(), "test -x /root/new/run.sh && ln -s /etc /app/outside").await?;
    let ran = person.run("cp box:/app .").await?;
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_mentions(&ran.stderr, &["left out", "outside"]);
    assert!(fs::read(at("app/deep").join(&awkward))? == noise(3 << 20));
    assert_eq!(fs::metadata(at("app/deep/link"))?.permissions().mode() & 0o777, 0o751);
    for (folder, mode) in [("app", 0o700), ("app/deep/empty", 0o555)] {
        assert_eq!(fs::metadata(at(folder))?.permissions().mode() & 0o777, mode, "{folder}");
    }
    assert!(at("app/deep/link").is_symlink() && at("app/deep/empty").is_dir() && !at("app/outside").is_symlink());

    g.lizard.run(sandbox.id(), "for i in 1 2 3 4 5 6; do cat /app/deep/-a*; done >/big; printf end >>/big").await?;
    let mut terminal = Terminal::spawn(person.command(&["cp", &format!("{}/box:/big", g.name), "copy"])?)?;
    terminal.shows("/18.0 MiB").await?;
    assert_eq!(terminal.exit().await?, Some(0));
    assert!(fs::read(at("copy"))? == [noise(3 << 20).repeat(6), b"end".to_vec()].concat());

    assert_mentions(&person.fails("cp box:/absent copy").await?, &["no file or folder /absent"]);
    assert_mentions(&person.fails("cp copy other").await?, &["NAME:PATH"]);
    assert_eq!(fs::read_dir(&person.home)?.count(), 3);
    prints(&g, &sandbox, "ls /var/tmp", "").await
}

#[tokio::test]
async fn cp_takes_a_folder_that_is_in_use_and_names_all_that_it_leaves_out() -> Result<()> {
    let (g, person) = start().await?;
    let (at, latin1) = (|path: &str| person.home.join(path), OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(at("live"))?;
    fs::write(at("live").join(latin1), "odd")?;
    symlink("nowhere", at("live/dangling"))?;
    symlink("loop", at("live/loop"))?;
    let bind = "python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"server.sock\")'";
    // A socket's path has to be short, so it is moved to where it is needed.
    let short = janitor::directory("s")?;
    std::os::unix::net::UnixListener::bind(short.path().join("s"))?;
    fs::rename(short.path().join("s"), at("live/server.sock"))?;
    rustix::fs::mkfifoat(rustix::fs::CWD, at("live/fifo"), 0o600.into())?;

    for template in ["base", "interpreter"] {
        let sandbox = provide(&g, SANDBOX, template, json!({"template": template})).await?;
        let ran = person.run(&format!("cp live {template}:/app")).await?;
        assert_eq!(ran.code, 0, "{ran:?}");
        assert_mentions(&ran.stderr, &["\"live/server.sock\", which is a socket", &format!("to {template}:/app\n")]);
        prints(&g, &sandbox, "cd /app; cat caf*; readlink dangling; test -p fifo && ls | wc -l", "oddnowhere\n4\n")
            .await?;
        let again = person.run(&format!("cp live {template}:/app")).await?.stderr;
        assert_mentions(&again, &[&format!("to {template}:/app/live\n"), "write live/."]);

        // Files come, go, grow and shrink all the while.
        let churn = "while [ ! -e /calm ]; do for i in 1 2 3 4 5 6 7 8; do seq 30000 >t$i; done; rm t?; done";
        g.lizard.run(sandbox.id(), &format!("cd /app && {bind} && ( ({churn}) >/dev/null 2>&1 &)")).await?;
        for round in 0..3 {
            let copy = format!("{template}-{round}");
            let ran = person.run(&format!("cp {template}:/app {copy}")).await?;
            assert_eq!(ran.code, 0, "{ran:?}");
            assert_mentions(&ran.stderr, &["server.sock", "fifo"]);
            assert_eq!(fs::read(at(&copy).join(latin1))?, b"odd");
            for file in (1..=8).filter_map(|number| fs::read(at(&format!("{copy}/t{number}"))).ok()) {
                assert!(
                    numbers(30_000).as_bytes().starts_with(&file),
                    "a file holds what it never did: {}",
                    ran.stderr
                );
            }
        }
        g.lizard.run(sandbox.id(), "touch /calm").await?;
        assert_mentions(&person.fails(&format!("cp {template}:/app/fifo .")).await?, &["neither a file nor a folder"]);
    }

    // Not even root can open a path of more than 4096 bytes.
    let deep = vec!["d".repeat(200); 15].join("/");
    let bury = format!("mkdir -p deep/{deep} more/{deep} && mv more deep/{deep} && echo kept >deep/rest");
    let mut local = programs::shell()?;
    local.args(["-c", &bury]).current_dir(&person.home);
    assert_eq!(Person::finish(local, b"").await?.code, 0);
    let sandbox = g.get(SANDBOX, "base").await?;
    assert_mentions(&person.fails("cp deep base:/partial").await?, &["cannot read \"deep/ddd", "/partial lacks"]);
    prints(&g, &sandbox, "cat /partial/rest", "kept\n").await
}
