//! What a guest sees: a root directory of its own, with the host's programs and libraries mounted in, read-only.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use super::host::{Busybox, Toolset};
use super::scratch::make_directory;

const BUSYBOX: &str = "/.emulator/busybox";
const PYTHON: &str = "/.emulator/python";
/// The host's `/usr`, where busybox has taken its place.
const HOST_USR: &str = "/.emulator/usr";

/// Directories on some hosts, and links into `/usr` on others.
const LIBRARIES: [&str; 4] = ["/lib", "/lib32", "/lib64", "/libx32"];
const PROGRAMS: [&str; 2] = ["/bin", "/sbin"];

/// Alpine's busybox has these and Debian's has not, so the host's own stand in.
const STAND_INS: &str = "cksum comm flock install nice nohup pgrep pkill printenv split";

const DIRECTORIES: &str = "etc home home/user media mnt opt root run srv usr usr/local usr/local/bin usr/local/lib \
                           usr/local/sbin usr/local/share var var/cache var/lib var/log workspace";

const FILES: [(&str, u32, &str); 5] = [
    ("etc/passwd", 0o644, "root:x:0:0:root:/root:/bin/sh\nuser:x:1000:1000:user:/home/user:/bin/sh\n"),
    ("etc/group", 0o644, "root:x:0:\nuser:x:1000:\n"),
    ("etc/hosts", 0o644, "127.0.0.1 localhost sandbox\n::1 ip6-localhost\n"),
    ("etc/hostname", 0o644, "sandbox\n"),
    ("etc/nsswitch.conf", 0o644, "passwd: files\ngroup: files\nhosts: files\n"),
];

/// An installation's own `pip` names its interpreter by the path that it has on the host.
const PIP: &str = "#!/bin/sh\nexec /usr/local/bin/python3 -m pip \"$@\"\n";

/// An account of the guest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum User {
    #[default]
    Root,
    /// Has its own id, name and home. It owns whatever root owns, since the host has only one user to give.
    User,
}

impl User {
    pub fn name(self) -> &'static str {
        match self {
            Self::Root => "root",
            Self::User => "user",
        }
    }

    pub fn home(self) -> &'static str {
        match self {
            Self::Root => "/root",
            Self::User => "/home/user",
        }
    }

    /// A path of the guest, with a relative one taken from this user's home.
    pub fn resolve(self, path: &str) -> String {
        if path.starts_with('/') { path.into() } else { format!("{}/{path}", self.home()) }
    }
}

/// Lizard's `base` is Alpine.
fn busybox<'a>(toolset: &'a Toolset, template: &str) -> Option<&'a Busybox> {
    if template == "base" { toolset.busybox.as_ref() } else { None }
}

/// Fills a new root directory.
pub fn format(toolset: &Toolset, template: &str, root: &Path) -> io::Result<()> {
    let inside = |path: &str| root.join(path.trim_start_matches('/'));
    let write = |path: &str, mode: u32, content: &str| {
        fs::write(inside(path), content)?;
        fs::set_permissions(inside(path), fs::Permissions::from_mode(mode))
    };
    DIRECTORIES.split(' ').try_for_each(|path| make_directory(&inside(path), 0o755))?;
    ["tmp", "var/tmp"].iter().try_for_each(|path| make_directory(&inside(path), 0o1777))?;
    FILES.iter().try_for_each(|&(path, mode, content)| write(path, mode, content))?;
    symlink("../run", inside("var/run"))?;

    let link_as_on_host = |path: &&str| fs::read_link(path).map_or(Ok(()), |target| symlink(target, inside(path)));
    LIBRARIES.iter().try_for_each(link_as_on_host)?;
    match busybox(toolset, template) {
        Some(busybox) => link_applets(busybox, root)?,
        None => PROGRAMS.iter().try_for_each(link_as_on_host)?,
    }
    if toolset.python.is_some() {
        // Not a link: a virtual environment looks for the standard library beside the path that Python was run by.
        let python = format!("#!/bin/sh\nexec {PYTHON}/bin/python3 \"$@\"\n");
        for version in ["", "3"] {
            write(&format!("usr/local/bin/python{version}"), 0o755, &python)?;
            write(&format!("usr/local/bin/pip{version}"), 0o755, PIP)?;
        }
    }
    Ok(())
}

fn link_applets(busybox: &Busybox, root: &Path) -> io::Result<()> {
    let bin = root.join("bin");
    make_directory(&bin, 0o755)?;
    ["sbin", "usr/bin", "usr/sbin"].iter().try_for_each(|alias| symlink("/bin", root.join(alias)))?;
    let applets = busybox.applets.iter().map(String::as_str).filter(|name| *name != "busybox");
    applets.chain(["busybox"]).try_for_each(|name| symlink(BUSYBOX, bin.join(name)))?;
    let lacking = STAND_INS.split(' ').filter(|name| !busybox.applets.iter().any(|applet| applet == name));
    lacking.into_iter().try_for_each(|name| symlink(format!("{HOST_USR}/bin/{name}"), bin.join(name)))
}

/// Tells bubblewrap what to mount.
pub fn mount(bubblewrap: &mut Command, toolset: &Toolset, template: &str, root: &Path, workspace: &Path) {
    let mut bind = |flag: &str, source: &Path, target: &str| {
        bubblewrap.arg(flag).arg(source).arg(target);
    };
    let is_directory = |path: &&str| fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir());
    let mut shared = vec!["/etc/ld.so.cache", "/etc/alternatives"];
    shared.extend(LIBRARIES.into_iter().filter(is_directory));

    bind("--bind", root, "/");
    bind("--bind", workspace, "/workspace");
    if let Some(busybox) = busybox(toolset, template) {
        bind("--ro-bind", &busybox.path, BUSYBOX);
        bind("--ro-bind", "/usr".as_ref(), HOST_USR);
        shared.extend(["/usr/lib", "/usr/lib64"]);
    } else {
        bind("--ro-bind", "/usr".as_ref(), "/usr");
        bind("--bind", &root.join("usr/local"), "/usr/local");
        shared.extend(PROGRAMS.into_iter().filter(is_directory));
    }
    for path in shared {
        bind("--ro-bind-try", path.as_ref(), path);
    }
    if let Some(prefix) = &toolset.python {
        bind("--ro-bind", prefix, PYTHON);
    }
    // The kernel would let the guest of an emulator that runs as root change the host's settings in /proc/sys.
    bubblewrap.args(["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]);
    bubblewrap.args(["--hostname", "sandbox"]);
}
