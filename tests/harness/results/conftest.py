import pytest

from tests.mlflow_server import mlflow, mlflow_server  # noqa: F401 (fixtures)
from tests.postgres import postgres, postgres_server  # noqa: F401 (fixtures)


@pytest.fixture(params=["sqlite", "postgres"])
def either_database(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")
    return request.param
