import re

from benchmarks.features.bench import Bench


def test_a_failing_case_or_group_is_reported_and_the_rest_go_on(tmp_path, capsys):
    def broken(bench):
        """It fails twice."""
        bench.command("unknown", "no-such-command")
        bench.call("large", "held = b'x' * 200 * 2**20")
        raise OSError("The disk is full.")

    bench = Bench(tmp_path)
    bench.run({"broken": broken, "sound": lambda bench: bench.command("help", "--help")})
    printed, errors = capsys.readouterr()
    assert bench.failures == printed.count("**failed**") == 2
    assert "no-such-command" in errors
    assert "The disk is full." in errors
    megabytes = dict(re.findall(r"\| (\w+) \|.* (\d+) MB", printed))
    assert int(megabytes["help"]) < 100 < 200 < int(megabytes["large"])
