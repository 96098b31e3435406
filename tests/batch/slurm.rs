//! `eggress batch --slurm`, on a cluster of one machine that the test starts and stops.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command};

use crate::common::{Folder, failure, stdout};
use crate::{column, looping, messages, results, suite, wait_until};

/// Both the shell and Slurm would make something else of it.
const OUT: &str = "it's$100%a";

/// It listens on the loopback address alone, at ports that were free.
pub struct Cluster {
    folder: Folder,
    daemons: Vec<Child>,
}

impl Cluster {
    pub fn start() -> Self {
        let folder = Folder::with(&[]);
        let [host, user] = ["uname -n", "id -un"].map(|line| stdout(Command::new("sh").args(["-c", line])));
        let (host, user, place) =
            (host.trim().split('.').next().unwrap(), user.trim(), folder.at("").display().to_string());
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, node] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let settings = format!(
            "ClusterName=test\nSlurmctldHost={host}(127.0.0.1)\nSlurmctldPort={controller}\nSlurmdPort={node}\n\
             CommunicationParameters=NoCtldInAddrAny,NoInAddrAny\nAuthType=auth/none\nCredType=cred/none\n\
             SlurmUser={user}\nSlurmdUser={user}\nProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\n\
             SelectType=select/cons_tres\nSchedulerParameters=batch_sched_delay=0,sched_interval=1\n\
             SlurmdParameters=config_overrides\nMpiDefault=none\nMailProg=/bin/true\n\
             StateSaveLocation={place}\nSlurmdSpoolDir={place}\n\
             SlurmctldPidFile={place}slurmctld.pid\nSlurmdPidFile={place}slurmd.pid\n\
             NodeName={host} NodeAddr=127.0.0.1 CPUs=2\nPartitionName=test Nodes=ALL Default=YES\n"
        );
        fs::write(folder.at("slurm.conf"), settings).unwrap();
        let mut cluster = Self { folder, daemons: Vec::new() };
        for name in ["slurmctld", "slurmd"] {
            let log = File::create(cluster.folder.at(name)).unwrap();
            let program = which::which(name).unwrap_or_else(|_| PathBuf::from("/usr/sbin").join(name));
            let mut daemon = Command::new(program);
            cluster.aim(&mut daemon).arg("-D").stdout(log.try_clone().unwrap()).stderr(log);
            cluster.daemons.push(daemon.spawn().unwrap_or_else(|error| panic!("{name}: {error}")));
        }
        wait_until("the node is idle", || {
            let has_ended = cluster.daemons.iter_mut().any(|daemon| daemon.try_wait().unwrap().is_some());
            assert!(!has_ended, "{}{}", cluster.folder.read("slurmctld"), cluster.folder.read("slurmd"));
            cluster.ask("sinfo --noheader --format=%t") == "idle"
        });
        cluster
    }

    /// Makes Slurm's commands talk to this cluster, and to no other.
    pub fn aim<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("SLURM_CONF", self.folder.at("slurm.conf"))
    }

    fn ask(&self, line: &str) -> String {
        let output = self.aim(Command::new("sh").args(["-c", line])).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim().into()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // A job would outlive the daemons.
        if self.daemons.iter_mut().all(|daemon| daemon.try_wait().is_ok_and(|status| status.is_none())) {
            self.ask("scancel --me; for try in $(seq 100); do squeue --noheader | grep -q . || break; sleep 0.1; done");
        }
        for daemon in &mut self.daemons {
            daemon.kill().ok();
            daemon.wait().ok();
        }
    }
}

#[test]
fn a_cancelled_task_is_all_that_is_submitted_again() {
    let waits = r#"#include <stdio.h>
        #include <unistd.h>
        int main(void) { while (access("gate", F_OK) == 0) fclose(fopen("waiting", "w")), usleep(10000); }"#;
    let programs =
        looping("first", 100) + "[[program]]\nname = 'waits'\nsources = ['waits.c']\n" + &looping("third", 200);
    let suite = suite(&[("suite.toml", &(programs + "[[config]]\nname = 'ilp'")), ("waits.c", waits)]);
    stdout(&mut suite.eggress("batch . --out local --sweep regs=8"));
    fs::write(suite.at("gate"), "").unwrap();

    let cluster = Cluster::start();
    let batch = |more: &str| {
        let mut command = suite.eggress(&format!("batch . --out {OUT} --sweep regs=8 --slurm {more}"));
        cluster.aim(&mut command);
        command
    };
    let (_, said) = failure(&mut batch("-- --partition=nosuch"));
    assert!(said.contains("nvalid partition"), "{said}");
    assert_eq!(failure(&mut batch("-- --array=1-2")).0, 2);
    let said = messages(&batch("--detach -- --comment=mine").output().unwrap());
    let array =
        said.split_once("Submitted array ").and_then(|(_, rest)| rest.split_once(" of 3 tasks")).expect(&said).0;
    wait_until("the second task runs", || suite.at("waiting").exists());
    assert_eq!(cluster.ask(&format!("squeue --noheader --format=%k --jobs={array}_1")), "mine");
    assert!(failure(&mut batch("")).1.contains("still in the queue"));
    cluster.ask(&format!("scancel {array}_1"));
    wait_until("the merge has run", || cluster.ask("squeue --noheader").is_empty());
    assert_eq!(column(&results(&suite, OUT), "status"), ["passed", "missing", "passed"]);

    fs::remove_file(suite.at("gate")).unwrap();
    let resumed = batch("").output().unwrap();
    let said = messages(&resumed);
    assert!(resumed.status.success() && said.contains(" of 1 tasks") && said.contains("1 of 1 jobs done"), "{said}");
    assert_eq!(results(&suite, OUT), results(&suite, "local"));
}
