//! Steps into a boot's namespaces.
//!
//! Only a process with one thread may join a user namespace, so this forks. Other threads may have held locks at that
//! moment, so a child makes system calls and nothing else: it never allocates, and never unwinds.

#![expect(unsafe_code, reason = "there is no safe way to run code between fork and exec")]

use std::ffi::{CStr, CString};
use std::io::{self, IoSlice, IoSliceMut, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketFlags, SocketType,
};
use rustix::process::{self, Pid, WaitOptions};
use rustix::thread::{self, CapabilitySet, ThreadNameSpaceType as Namespace, UnshareFlags};

use super::User;

/// Root's rights over files, processes and ports. Without the others it cannot make a read-only mount writable.
const CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE)
    .union(CapabilitySet::NET_RAW);

/// How a command enters a guest.
pub struct Entrance {
    /// A pidfd of the guest's first process.
    pub init: Arc<OwnedFd>,
    pub user: User,
    pub directory: CString,
    /// Whether its input is a terminal, to be made the controlling one.
    pub has_terminal: bool,
    /// Gets the command's id in the guest, as the last step before `exec`.
    pub report: PipeWriter,
}

impl Entrance {
    /// Makes the command start inside the guest, as the leader of a new session.
    ///
    /// The child that we see stays outside, since joining a PID namespace moves only one's children. It ends with the
    /// command's exit code, or 128 plus the signal that killed it.
    pub fn apply(self, command: &mut tokio::process::Command) {
        // SAFETY: `pass` makes only system calls, on values that were prepared before the fork.
        unsafe { command.pre_exec(move || self.pass()) };
    }

    fn pass(&self) -> io::Result<()> {
        for signal in 1..32 {
            // SAFETY: it installs no handler. It drops ours, and whatever our own parent had us ignore.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        process::setsid()?;
        let others = Namespace::MOUNT | Namespace::PROCESS_ID | Namespace::INTER_PROCESS_COMMUNICATION;
        join(&self.init, others | Namespace::HOST_NAME_AND_NIS_DOMAIN_NAME)?;
        close_from(3, libc::CLOSE_RANGE_CLOEXEC)?;
        if let Some(command) = fork()? {
            // Whoever reads the command's pipes waits for every copy of them to close.
            let _ = close_from(0, 0);
            exit(wait(command));
        }

        process::setsid()?;
        if self.has_terminal {
            process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        process::umask(Mode::from_raw_mode(0o022));
        process::chdir(self.directory.as_c_str())?;
        match self.user {
            User::Root => limit_root()?,
            User::User => become_user()?,
        }
        thread::set_no_new_privs(true)?;
        rustix::io::write(&self.report, &process::getpid().as_raw_pid().to_ne_bytes())?;
        Ok(())
    }
}

fn limit_root() -> io::Result<()> {
    for capability in (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
        if !CAPABILITIES.contains(capability) {
            match thread::remove_capability_from_bounding_set(capability) {
                // Beyond the last that this kernel has.
                Err(Errno::INVAL) => break,
                result => result?,
            }
        }
    }
    Ok(())
}

/// Enters a further user namespace, in which the one user that there is has the id 1000.
fn become_user() -> io::Result<()> {
    // SAFETY: the hazard of `unshare` is a split table of descriptors, which this flag does not ask for.
    unsafe { thread::unshare_unsafe(UnshareFlags::NEWUSER) }?;
    let write = |path: &CStr, text: &[u8]| {
        rustix::io::write(rustix::fs::open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text)
    };
    write(c"/proc/self/setgroups", b"deny")?;
    write(c"/proc/self/uid_map", b"1000 0 1")?;
    write(c"/proc/self/gid_map", b"1000 0 1")?;
    Ok(())
}

/// A TCP socket of the guest's network, which does not block. A socket stays in the network in which it was made.
pub fn socket(init: &OwnedFd) -> io::Result<OwnedFd> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let Some(child) = fork()? else {
        let sent = send_socket(init, &theirs, &mut space);
        exit(sent.map_or_else(Errno::raw_os_error, |()| 0));
    };
    match wait(child) {
        0 => {}
        errno => return Err(io::Error::from_raw_os_error(errno)),
    }
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
    rustix::net::recvmsg(&ours, &mut [IoSliceMut::new(&mut [0])], &mut ancillary, flags)?;
    let socket = ancillary.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    socket.ok_or_else(|| io::Error::other("no descriptor is free for a socket"))
}

fn send_socket(init: &OwnedFd, channel: &UnixStream, space: &mut [MaybeUninit<u8>]) -> Result<(), Errno> {
    join(init, Namespace::empty())?;
    let socket = rustix::net::socket_with(AddressFamily::INET, SocketType::STREAM, SocketFlags::NONBLOCK, None)?;
    let descriptors = [socket.as_fd()];
    let mut ancillary = SendAncillaryBuffer::new(space);
    ancillary.push(SendAncillaryMessage::ScmRights(&descriptors));
    rustix::net::sendmsg(channel, &[IoSlice::new(&[0])], &mut ancillary, SendFlags::empty()).map(drop)
}

/// Joins the guest's user and network namespaces, and these others.
fn join(init: &OwnedFd, others: Namespace) -> Result<(), Errno> {
    thread::move_into_thread_name_spaces(init.as_fd(), Namespace::USER | Namespace::NETWORK | others)
}

/// Returns the child's id in the parent, and nothing in the child.
fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: each child in this module makes only system calls until it execs or exits.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// How a child ended, as a shell puts it.
fn wait(child: Pid) -> i32 {
    let status = retry_on_intr(|| process::waitpid(Some(child), WaitOptions::empty())).ok().flatten();
    status
        .and_then(|(_, status)| status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)))
        .unwrap_or(255)
}

fn exit(code: i32) -> ! {
    // SAFETY: unlike `std::process::exit`, it runs nothing that belongs to the parent.
    unsafe { libc::_exit(code) }
}

fn close_from(first: libc::c_uint, flags: libc::c_uint) -> io::Result<()> {
    // SAFETY: it either only marks the descriptors, or is called by a child that will not use one again.
    match unsafe { libc::syscall(libc::SYS_close_range, first, libc::c_uint::MAX, flags) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
