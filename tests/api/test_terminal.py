from gaitbench.terminal import Terminal

AUDIT = "    Audit: 005/fb-00/090 and /data/casia-c/005/fb01 are duplicates, with 68 frames alike."
ADVICE = "To debug it: gaitbench submit my_model.py -p casia-b/lt --workers 0"


def said(monkeypatch, capsys, terminal):
    monkeypatch.setenv("COLUMNS", "40")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", "1" if terminal else "0")
    Terminal().say(f"{AUDIT}\n{ADVICE}")
    return capsys.readouterr().err.splitlines()


def test_a_terminal_breaks_lines_between_words_but_never_in_a_command(monkeypatch, capsys):
    assert said(monkeypatch, capsys, terminal=True) == [
        "    Audit: 005/fb-00/090 and",
        "      /data/casia-c/005/fb01 are",
        "      duplicates, with 68 frames alike.",
        ADVICE,
    ]


def test_a_log_keeps_whole_lines(monkeypatch, capsys):
    assert said(monkeypatch, capsys, terminal=False) == [AUDIT, ADVICE]


def test_long_training_figures_leave_room_for_the_count(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    figures = "loss 0.5123, accuracy 0.912, rate 0.00031"
    with Terminal() as terminal:
        terminal.progress("Fitting on penn-fudan/segmentation", 900, 2200, figures)
        terminal._bars.refresh()
        shown = capsys.readouterr().err
    assert "900/2200" in shown
    assert "left  loss" in shown
