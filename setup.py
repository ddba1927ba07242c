"""Hand the requirements and credits in settings.ini to setuptools."""

from configparser import ConfigParser

from setuptools import setup

config = ConfigParser(default_section="")
config.read("settings.ini", encoding="utf-8")
settings = config["DEFAULT"]

setup(
    author=settings["author"],
    keywords=settings["keywords"].split(),
    install_requires=settings["requirements"].split(),
    extras_require={name: packages.split() for name, packages in config["extras"].items()},
)
