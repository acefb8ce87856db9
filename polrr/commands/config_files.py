"""Where Hydra finds YAML files, and how it reads them."""

import argparse
import builtins
import copy
import io
import re
import sys
from functools import cache
from pathlib import Path

import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import Container, OmegaConf

from polrr.commands.dispatch import config_folder
from polrr.utils.errors import UserError

PACKAGE_LINE = re.compile(r"^ *# *@package +(\S+)", re.MULTILINE)
# Hydra's name for the origin of the folders given as `--config-dir`.
USER = "user"


def user_folders(arguments: list[str]) -> list[Path]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--config-dir", "-cd", "--config-path", "-cp", action="append", default=[])
    # Declared so that they are not taken for the start of those above.
    parser.add_argument("-c", "-cn")
    folders = list(map(Path, parser.parse_known_args(arguments)[0].config_dir))
    for folder in folders:
        if not folder.is_dir():
            raise UserError(f"--config-dir {folder} is not a folder. Check the path.")
    return folders


def read_yaml(file: Path) -> tuple[Container, str | None]:
    """The content, and the package that a `# @package` line names."""
    try:
        text = file.read_text("utf-8-sig")
        content = copy.deepcopy(_parsed(text))
    except (UnicodeError, yaml.YAMLError) as error:
        raise UserError(f"{file} is not YAML in UTF-8: {error}") from error
    package = PACKAGE_LINE.search(text)
    return content, package[1] if package else None


@cache
def _parsed(text: str) -> Container:
    """Hydra composes a command's config twice, and twice more for each job of a sweep."""
    return OmegaConf.load(io.StringIO(text))


class SearchPath(SearchPathPlugin):
    """The user's files come first, then polrr's, then Hydra's own.

    That is how `configs/hydra/` replaces Hydra's defaults for every command.
    """

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        search_path.prepend("polrr", f"{YamlFolder.scheme()}://{config_folder()}")
        for folder in user_folders(sys.argv[1:]):
            search_path.prepend(USER, f"{YamlFolder.scheme()}://{folder.resolve()}")


class YamlFolder(ConfigSource):
    """Hydra's own reader misses a `# @package` line behind a byte order mark or a comment."""

    @staticmethod
    def scheme() -> str:
        return "yaml"

    def load_config(self, config_path: str) -> ConfigResult:
        config, package = read_yaml(self._file(config_path))
        return ConfigResult(self.provider, self.full_path(), config, {"package": package})

    def available(self) -> bool:
        return self.is_group("")

    def is_group(self, config_path: str) -> bool:
        return Path(self.path, config_path).is_dir()

    def is_config(self, config_path: str) -> bool:
        return self._file(config_path).is_file()

    def list(self, config_path: str, results_filter: ObjectType | None) -> builtins.list[str]:
        folder = Path(self.path, config_path)
        groups = {each.name for each in folder.iterdir() if each.is_dir()}
        configs = {each.stem for each in folder.glob("*.yaml")}
        kinds = {ObjectType.GROUP: groups, ObjectType.CONFIG: configs, None: groups | configs}
        return sorted(kinds[results_filter])

    def _file(self, config_path: str) -> Path:
        return Path(self.path, config_path.removesuffix(".yaml") + ".yaml")
