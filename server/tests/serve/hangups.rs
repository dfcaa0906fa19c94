//! A terminal that closes under a server.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process};

use crate::server::{FREE_PORTS, Process, ROCKS, STIGMA, Server, stigma, wait_for, wait_until};

/// The program as the leader of a session on a pseudo-terminal, which has all three of its streams.
struct Session {
    child: Child,
    terminal: Option<File>,
}

#[expect(unsafe_code, reason = "std has no pseudo-terminals")]
impl Session {
    fn start(folder: &Path, args: &[&str], on_hangup: libc::sighandler_t) -> Self {
        static NAME_BUFFER: Mutex<()> = Mutex::new(());
        let open = |path: &str, flags| {
            File::options().read(true).write(true).custom_flags(libc::O_NOCTTY | flags).open(path).unwrap()
        };
        let terminal = open("/dev/ptmx", libc::O_NONBLOCK);
        let (descriptor, only_user) = (terminal.as_raw_fd(), NAME_BUFFER.lock().unwrap());
        // SAFETY: the descriptor is open, and the mutex guards the buffer that `ptsname` fills until it has been copied.
        let name = unsafe {
            assert_eq!((libc::grantpt(descriptor), libc::unlockpt(descriptor)), (0, 0));
            let name = libc::ptsname(descriptor);
            assert!(!name.is_null());
            CStr::from_ptr(name).to_str().unwrap().to_owned()
        };
        drop(only_user);
        let mut command = Command::new(STIGMA);
        command.args(args).current_dir(folder).env_remove("RUST_LOG");
        command.stdin(open(&name, 0)).stdout(open(&name, 0)).stderr(open(&name, 0));
        // SAFETY: these three calls allocate nothing and take no lock, so they may be made between fork and exec.
        unsafe {
            command.pre_exec(move || {
                libc::signal(libc::SIGHUP, on_hangup);
                let has_failed = libc::setsid() < 0 || libc::ioctl(0, libc::TIOCSCTTY as _, 0) < 0;
                if has_failed { Err(io::Error::last_os_error()) } else { Ok(()) }
            });
        }
        Self { child: command.spawn().unwrap(), terminal: Some(terminal) }
    }

    /// Gives all that it has shown by then.
    fn wait_to_show(&mut self, phrase: &str) -> String {
        let mut shown = Vec::new();
        wait_for(phrase, || {
            let _ = self.terminal.as_ref()?.read_to_end(&mut shown);
            let text = String::from_utf8_lossy(&shown).into_owned();
            assert_eq!(self.child.try_wait().unwrap(), None, "{text}");
            text.contains(phrase).then_some(text)
        })
    }

    /// Closes the terminal, and repeats its signal until the program has ended.
    fn hang_up(&mut self) -> Option<i32> {
        self.terminal = None;
        let status = wait_for("it to stop", || {
            self.child.try_wait().unwrap().or_else(|| {
                kill_process(Pid::from_child(&self.child), Signal::HUP).unwrap();
                None
            })
        });
        status.code()
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn assert_stopped_cleanly(folder: &Path, data_dir: &str) {
    let said = stigma(folder, &format!("inspect {data_dir}")).unwrap();
    assert!(said.contains("stopped cleanly") && !said.contains("panic"), "{said}");
}

#[test]
fn a_server_stops_cleanly_however_often_its_terminal_says_that_it_has_gone() {
    for log in ["--log-json=false", "--log-json=true"] {
        let folder = tempfile::tempdir().unwrap();
        let mut session =
            Session::start(folder.path(), &[&["serve", log], &FREE_PORTS[..]].concat(), libc::SIG_DFL);
        session.wait_to_show("To add bots");
        assert_eq!(session.hang_up(), Some(0));
        assert_stopped_cleanly(folder.path(), "stigma-data");
    }
}

/// `first` is given what the cluster has shown, before its terminal closes.
fn assert_trial_cluster_stops_cleanly(first: impl FnOnce(&Session, &str)) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rocks.toml"), ROCKS).unwrap();
    let port = crate::ports::reserve_ports(2).to_string();
    let args = ["cluster", "--scenario", "rocks.toml", "--http", "127.0.0.1:0", "--cluster-port", &port];
    let mut session = Session::start(folder.path(), &args, libc::SIG_DFL);
    let shown = session.wait_to_show("To look inside");
    first(&session, &shown);
    assert_eq!(session.hang_up(), Some(0));
    ["stigma-cluster/n1", "stigma-cluster/n2"]
        .iter()
        .for_each(|it| assert_stopped_cleanly(folder.path(), it));
}

#[test]
fn a_trial_cluster_stops_each_node_cleanly() {
    assert_trial_cluster_stops_cleanly(|_, _| {});
}

/// On Windows, Ctrl-Break and a console that closes reach every process, whatever its group.
#[test]
fn a_trial_cluster_stops_cleanly_if_its_nodes_get_the_signal_too() {
    assert_trial_cluster_stops_cleanly(|session, shown| {
        let nodes = shown.split("(process ").skip(1).map(|it| it.split_once(')').unwrap().0.parse().unwrap());
        let nodes: Vec<_> = nodes.map(|id| Pid::from_raw(id).unwrap()).collect();
        assert_eq!(nodes.len(), 2);
        for pid in nodes.into_iter().chain([Pid::from_child(&session.child)]) {
            kill_process(pid, Signal::INT).unwrap();
        }
    });
}

#[test]
fn under_nohup_a_server_outlives_its_terminal() {
    let folder = tempfile::tempdir().unwrap();
    let mut session = Session::start(folder.path(), &[&["serve"], &FREE_PORTS[..]].concat(), libc::SIG_IGN);
    let shown = session.wait_to_show("To add bots");
    let url = shown.split_whitespace().find(|word| word.starts_with("http://")).unwrap();
    session.terminal = None;
    kill_process(Pid::from_child(&session.child), Signal::HUP).unwrap();

    // A join is logged, to a terminal that has gone.
    let client = stigma_client::Client::connect(url, "Ada").unwrap();
    let tick = client.tick();
    wait_until("a second of play", || client.tick() > tick + 64);
    assert_eq!((session.child.try_wait().unwrap(), client.error().is_none()), (None, true));
    kill_process(Pid::from_child(&session.child), Signal::TERM).unwrap();
    assert_eq!(session.hang_up(), Some(0));
    assert_stopped_cleanly(folder.path(), "stigma-data");
}

/// Sends them while it is paused, so that all have come before it can finish a stop.
fn send_at_once(process: &mut Process, signals: [Signal; 2]) -> Option<i32> {
    let pid = Pid::from_child(&process.child);
    [&[Signal::STOP], &signals[..], &[Signal::CONT]]
        .concat()
        .into_iter()
        .for_each(|it| kill_process(pid, it).unwrap());
    process.wait().code()
}

#[test]
fn only_two_signals_from_an_operator_cut_a_stop_short() {
    // A login manager ends a session with these two.
    let mut server = Server::start(ROCKS, "");
    assert_eq!(send_at_once(&mut server.process, [Signal::TERM, Signal::HUP]), Some(0));
    assert_stopped_cleanly(server.folder.path(), "stigma-data");

    let mut server = Server::start(ROCKS, "");
    assert_eq!(send_at_once(&mut server.process, [Signal::TERM, Signal::INT]), Some(1));
    assert!(server.process.log().contains("cut the stop short"));
}
