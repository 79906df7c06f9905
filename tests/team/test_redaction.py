import pytest

from gaitbench.harness.redaction import redacted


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
