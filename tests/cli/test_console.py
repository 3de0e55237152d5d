"""The console output of `celltaxa run`, on a workflow of a few shell commands."""

import os
import pty
import signal
import subprocess
import sys
import termios

import pytest

pytestmark = pytest.mark.slow

SNAKEFILE = """
rule report_page:
    input: expand("{n}.txt", n=range(config.get("jobs", 2)))
    output: page="results/report.html", summary="results/summary.txt"
    shell: "touch {output.page}; seq -f 'Finding %g' 30 > {output.summary}"

rule work:
    output: "{n,[0-9]+}.txt"
    log: "logs/{n}.log"
    params: command=config.get("command", "true")
    shell: "echo Warning {wildcards.n} >&2; {params.command} > {log}; touch {output}"
"""


@pytest.fixture
def console(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)

    def run_command(*options, stderr=subprocess.STDOUT):
        command = [sys.executable, "-m", "celltaxa", "run", "--snakefile", "Snakefile", *options]
        process = subprocess.run(
            command,
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            timeout=120,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # CI may ignore it.
        )
        return process.returncode, process.stdout

    return run_command


def test_output_ends_with_summary_and_report_path(console):
    status, output = console("--config", "jobs=45")
    lines = output.splitlines()
    assert (status, lines[-1]) == (0, "Report: results/report.html")
    assert len(lines) <= 40
    assert "Finding 1" in lines
    assert "46 of 46 jobs" in output
    assert "and 43 more lines" in output
    assert "up to date.\nThe last report: results/report.html" in console("--config", "jobs=45")[1]


def test_job_progress_bar_is_not_a_warning(console, tmp_path):
    (tmp_path / "bar.py").write_text("import tqdm; list(tqdm.trange(3, desc='Reading'))")
    output = console("--config", f"command={sys.executable} bar.py")[1]
    assert "Warning 1" in output
    assert "Reading" not in output


def test_failure_shows_error_and_log_path(console):
    status, output = console(
        "--config", "jobs=45", "command=(seq 50; echo Error:' no cells'; false)"
    )
    assert status == 1
    assert len(output.splitlines()) <= 40
    assert ".log\n  Error: no cells\n" in output
    assert "Its log: logs/" in output
    assert "and 41 more failed" in output
    assert "Report:" not in output


def test_crash_before_logging_shows_error(console, tmp_path):
    (tmp_path / "crash.py").write_text("import absent")
    output = console("--config", "jobs=5", f"command={sys.executable} crash.py")[1]
    assert "ModuleNotFoundError: No module named 'absent'" in output
    assert "Traceback" not in output


def test_successful_retry_is_not_a_failure(console):
    fails_once = "command=(mkdir once && exit 1 || true)"
    status, output = console("--retries", "1", "--config", "jobs=1", fails_once)
    assert status == 0
    assert "Failed" not in output


def test_interrupted_job_is_not_a_failure(console):
    output = console("--config", "jobs=1", "command=kill -INT 0")[1]
    assert "The run stopped early" in output
    assert "Failed" not in output


def test_terminal_shows_progress_bar(console):
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 80))
    console("--config", "command=sleep 1", stderr=writer)
    terminal_output = os.read(reader, 1 << 16).decode()
    for descriptor in (reader, writer):
        os.close(descriptor)
    assert "\r  0%|" in terminal_output
    assert "0 of 3 jobs" in terminal_output


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("--verbose", "rule work:"),
        ("--dry-run", "rule work:"),
        ("--printshellcmds", "echo Warning 1"),
        ("--list-rules", "report_page\nwork"),
        ("--lint", "No log directive defined"),
        ("--unlock", "Unlocked"),
        ("nothing.tsv", "No rule to produce nothing.tsv"),
    ],
)
def test_snakemake_options_keep_their_output(console, option, expected):
    assert expected in console(option)[1]
