import random
import socket
import string
import subprocess
import sys
from pathlib import Path

import pytest

import gaitbench
from gaitbench.harness.redaction import known, redacted, redacted_command, redacted_source
from gaitbench.harness.results.report.private_paths import cut_source


@pytest.mark.parametrize("password", ["hush", "h%40sh", "h@sh", "h/s#h?", "h:s'h", "123", "9h@/@s"])
@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:{}@db:5432/x",
        "redis://:{}@db",
        "at https://me@lab:{}@db/x, or write to me@lab",
        "['s3://me:{}@a', 'ftp://you:{}@b']",
        "postgresql://db:5432/x?password={}&user=me",
        "--set 'url=http://db/x?user=me&sslpassword={}' -p x",
        "postgresql://me:{}@db/x?PASSWORD={}",
    ],
)
def test_a_password_is_hidden_and_nothing_else(text, password):
    assert redacted(text.replace("{}", password)) == text.replace("{}", "***")
    assert redacted(text.replace("{}", "***")) == text.replace("{}", "***")


@pytest.mark.parametrize(
    "text",
    [
        "ftp://me:{}@db",
        "https://{}@host/repository",
        "http://a/?next=ftp%3A%2F%2Fme%3A{}%40db",
        "http://a/?next=ftp%3A%2F%2Fdb%3Fpassword%3D{}%26user%3Dme",
    ],
)
def test_less_usual_forms(text):
    password = "two words" if text.startswith("ftp") else "hush"
    assert redacted(text.format(password)) == text.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "http://host:8080/model@v2",
        "http://host:8080 is run by me@lab",
        "http://[::1]:80/a@b",
        "git+ssh://git@host/repository",
        "connect(password=password)\nx = a @ b",
    ],
)
def test_text_without_a_password_is_left_alone(text):
    assert redacted(text) == text


def test_nested_values_are_searched():
    value = {"a": [1, ("x://u:p@h", None)], "x://u:p@h": 2.5}
    assert redacted(value) == {"a": [1, ("x://u:***@h", None)], "x://u:***@h": 2.5}


def made_up(length, alphabet=string.ascii_letters + string.digits):
    """A token is built here, so that no scanner finds one in this file."""
    return "".join(random.Random(length).choices(alphabet, k=length))


HEX = made_up(40, "0123456789abcdef")
MIXED = made_up(32)


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    monkeypatch.setattr(known, "_remembered", {})


@pytest.mark.parametrize(
    "text",
    [
        "https://host/a.pt?api_key={}",
        "https://host/a.pt?sv=2024&sig={}&se=1",
        "https://host/a.pt?X-Amz-Signature={}",
        "GET /a.pt?access_token={} failed",
        "gaitbench submit m.py --set hf_token={} -p x",
        "model (depth=2, hf_token={})",
        "WANDB_API_KEY={}",
        "api_key: {}",
        '{"accessToken": "{}"}',
        "Config(password='{}', depth=2)",
        "Authorization: Bearer {}",
        "tool --api-key {} --depth 2",
        "wandb login {}",
        "    settings.py:3: TOKEN = '{}'",
    ],
)
@pytest.mark.parametrize("secret", [HEX, MIXED], ids=["hex", "mixed"])
def test_a_labelled_secret_is_hidden_and_nothing_else(text, secret):
    assert redacted(text.replace("{}", secret)) == text.replace("{}", "***")
    assert redacted(text.replace("{}", "***")) == text.replace("{}", "***")


TOKENS = {
    "hub": "hf_" + made_up(34, string.ascii_letters),
    "github": "ghp_" + made_up(36),
    "gitlab": "glpat-" + made_up(20),
    "aws": "AKIA" + made_up(16, string.ascii_uppercase),
    "slack": "xoxb-" + f"1234-5678-{made_up(24, string.ascii_lowercase)}",
    "stripe": "sk_live_" + made_up(40),
    "jwt": "eyJ" + f"{made_up(30)}.{made_up(50)}.{made_up(43)}",
}


@pytest.mark.parametrize("service", TOKENS)
def test_a_services_token_needs_no_label_and_is_sent_nowhere(service, monkeypatch):
    def refuse(*_, **__):
        pytest.fail("The scanner used the network.")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    assert redacted(f"I use {TOKENS[service]}. Really.") == "I use ***. Really."
    assert redacted_source(f"x = f('{TOKENS[service]}')") == "x = f('***')"


def test_a_private_key_is_hidden():
    begin, end = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
    assert redacted(f"{begin}\n{made_up(64)}\n{made_up(63)}=\n{end}") == f"{begin}***{end}"


ORDINARY = {
    "tokens": 196,
    "num_tokens": 50_000,
    "token": "cls",
    "pad_token": "[PAD]",
    "use_auth_token": True,
    "hf_token": None,
    "key": "x",
    "block_key": "Conv2dNormActivation",
    "state_key": "module.backbone.layer4.0.conv1.weight",
    "cache_key": MIXED,
    "sha256": made_up(64, "0123456789abcdef"),
    "revision": HEX,
    "signature": HEX,
    "checkpoint": "GaitBase_DA-60000.pt",
    "model": "timm/vit_base_patch16_224.augreg2_in21k_ft_in1k",
    "tokenizer": "PreTrainedTokenizerFastWithExtras",
    "credentials": "/home/me/service.json",
    "url": f"https://host/{HEX}/a.pt?download=true&key=a.pt&revision={HEX}",
}


def test_ordinary_parameters_are_left_alone():
    code = "\n".join(f"{name} = {value!r}" for name, value in ORDINARY.items())
    command = " ".join(f"--set {name}={value}" for name, value in ORDINARY.items())
    assert redacted(ORDINARY) == ORDINARY
    assert redacted_source(code) == code
    assert redacted_command(command) == command


def test_a_named_secret_is_hidden_from_then_on_wherever_it_appears():
    given = {"copy": MIXED, "cfg": {"api_key": MIXED, "depth": 2}, "password": "gait"}
    assert redacted(given) == {
        "copy": "***",
        "cfg": {"api_key": "***", "depth": 2},
        "password": "***",
    }
    # A secret that is a common word would take that word out of every message.
    assert redacted(f"gait, with {MIXED}") == "gait, with ***"
    assert redacted_command("x --set password=gait -p a") == "x --set 'password=***' -p a"


def test_a_secret_variables_value_is_hidden_under_any_name(monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", HEX)
    monkeypatch.setenv("MY_REVISION", MIXED)
    assert redacted({"run": HEX, "revision": MIXED}) == {"run": "***", "revision": MIXED}


def test_stored_names_are_not_taken_for_parameters():
    rows = {"rows": {"secret": ["rank1/secret"]}}
    assert redacted(rows, by_name=False) == rows


@pytest.mark.parametrize(
    "code",
    [
        "TOKEN = '{}'",
        "WANDB_KEY: str = '{}'",
        "é, API_KEY, n = 'é', '{}', 1",
        "def f(self, depth=2, hf_token='{}'): pass",
        "wandb.login(key='{}')",
        "os.environ['WANDB_API_KEY'] = '{}'",
        "k = os.environ.get('WANDB_API_KEY', '{}')",
        "API_KEY = os.getenv('K') or '{}'",
        "SECRET = (\n    '{}'\n)",
        "get(url, auth=('me', '{}'))",
        "parser.add_argument('--api-key', default='{}')",
        "x = 1  # old api_key: {}",
        "not python(\npassword = '{}'",
        "URL = 'https://host/a?sig={}'.strip()",
    ],
)
def test_a_secret_in_source_is_hidden_and_nothing_else(code):
    assert redacted_source(code.replace("{}", HEX)) == code.replace("{}", "***")


@pytest.mark.parametrize(
    "code",
    [
        "api_key = os.environ['WANDB_API_KEY']",
        "login(token=args.hf_token, password=password)",
        "url = f'https://{user}:{password}@host/a?token={token}'",
        "url = 'https://host/a?token=' + token + '&x=1'",
        "print('password: ', x, 'y')",
        "token: TextGenerationStreamOutputToken",
        "API_KEY = 'WANDB_API_KEY'",
    ],
)
def test_code_that_only_handles_a_secret_is_left_alone(code):
    assert redacted_source(code) == code


def test_the_built_in_submissions_are_stored_as_written():
    files = list(Path(gaitbench.__file__).with_name("submissions").rglob("*.py"))
    assert files
    for code in (path.read_text("utf-8") for path in files):
        assert redacted_source(code) == code == cut_source(code)


def test_ordinary_text_never_loads_the_scanner():
    script = (
        "import sys; from gaitbench.harness.redaction import redacted;"
        f"redacted(['{HEX}', 'CASIA-B/known-covariates-side', '/home/me/models/gait_base_v2.py']);"
        "sys.exit('detect_secrets' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
