"""FiftyOne, imported without telemetry and connected to whichever MongoDB there is."""

import os
import shutil
from pathlib import Path

import filelock

from leafcurate.parallel.process import owns_process
from leafcurate.schemas.errors import CurateError, require_extra
from leafcurate.schemas.telemetry import telemetry_off

GET_MONGODB = """\
Install it with one of
  conda install -c conda-forge mongodb
  micromamba create -y -p ~/mongodb -c conda-forge mongodb   (then put ~/mongodb/bin on PATH)
or set FIFTYONE_DATABASE_URI to a running one. `curate review --with labelme` needs no database"""


def connect() -> None:
    require_extra("review", "fiftyone")
    if owns_process():
        os.environ.setdefault("FIFTYONE_LOGGING_LEVEL", "ERROR")
    with telemetry_off():
        _import_and_connect()


def find_mongod() -> Path | None:
    """The program that FiftyOne is to start, or None where it is told of a running server."""
    with telemetry_off():
        import fiftyone
        from fiftyone import constants

    if fiftyone.config.database_uri:
        return None
    found = shutil.which("mongod", path=constants.FIFTYONE_DB_BIN_DIR) or shutil.which("mongod")
    if not found:
        raise CurateError(f"FiftyOne needs MongoDB 6 or later, and none was found. {GET_MONGODB}")
    return Path(found).resolve()


def _import_and_connect() -> None:
    import fiftyone
    from fiftyone import constants
    from fiftyone.core.odm import get_db_conn
    from fiftyone.core.service import ServiceException
    from pymongo.errors import PyMongoError

    mongod = find_mongod()
    if mongod:
        # FiftyOne never looks on PATH. Told where, it starts the server, and stops it even if we are killed.
        constants.FIFTYONE_DB_BIN_DIR = str(mongod.parent)
    try:
        with filelock.FileLock(f"{fiftyone.config.database_dir}.lock"):  # or the App's server starts a second one
            get_db_conn()
    except (PyMongoError, ServiceException, RuntimeError, OSError) as error:
        where = "FIFTYONE_DATABASE_URI" if fiftyone.config.database_uri else fiftyone.config.database_dir
        raise CurateError(f"cannot use the MongoDB at {where}: {str(error).partition(' (configured')[0]}") from error
