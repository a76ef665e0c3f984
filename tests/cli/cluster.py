"""A real Slurm of one node with two fake GPUs, in a network namespace that nothing else can reach."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from support import wait_until

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
KillWait=3
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 Gres=gpu:fake:2
PartitionName=main Nodes=ALL Default=YES State=UP
"""
# Name look-ups fail unless there is an address besides 127.0.0.1.
HOLD_NAMESPACE = "ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo up && exec cat"


class Cluster:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="slurm-", dir="/tmp"))  # a socket's path must be short
        self.folder.chmod(0o755)
        self.env = {"SLURM_CONF": str(self.folder / "slurm.conf")}
        self.daemons = []
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen(["unshare", "--net", "sh", "-c", HOLD_NAMESPACE], **pipes)
        assert self.holder.stdout.readline() == b"up\n", "the Slurm tests need to be run as root"
        self.inside = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]

    def start(self):
        folder = self.folder
        (folder / "slurm.conf").write_text(
            CONFIG.format(host=socket.gethostname().partition(".")[0], folder=folder)
        )
        (folder / "gres.conf").write_text(f"Name=gpu Type=fake File={folder}/gpu[0-1]\n")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        for index in range(2):
            os.mknod(folder / f"gpu{index}", 0o20666, os.makedev(1, 3))
        files = [
            f"--{name}={folder}/munge.{end}"
            for name, end in [
                ("socket", "socket"),
                ("key-file", "key"),
                ("pid-file", "pid"),
                ("seed-file", "seed"),
            ]
        ]
        self.start_daemon("munged", "-F", "--force", *files)
        wait_until((folder / "munge.socket").exists)
        self.start_daemon("slurmctld", "-D", "-c")
        self.start_daemon("slurmd", "-D")
        wait_until(lambda: self.ask("sinfo", "--noheader", "--format=%T") == ["idle"], 60)

    def start_daemon(self, name, *args):
        with (self.folder / f"{name}.log").open("w") as log:
            argv = [*self.inside, shutil.which(name, path="/usr/sbin:/sbin"), *args]
            # In its own folder, since slurmstepd can leave a core file as it ends.
            env = {**os.environ, **self.env}
            self.daemons.append(subprocess.Popen(argv, cwd=self.folder, env=env, stdout=log, stderr=log))

    def ask(self, *argv):
        return subprocess.run(
            [*self.inside, *argv], env={**os.environ, **self.env}, capture_output=True, text=True
        ).stdout.split()

    def jobs(self):
        return self.ask("squeue", "--noheader", "--array", "--format=%i")

    def stop(self):
        if jobs := self.jobs():
            self.ask("scancel", *jobs)
            wait_until(lambda: not self.jobs())
        for daemon in reversed(self.daemons):
            daemon.terminate()
            daemon.wait()
        self.holder.communicate()
        shutil.rmtree(self.folder)
