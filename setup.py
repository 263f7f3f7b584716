"""Package definition. It is here, not in pyproject.toml, for Beam's --setup_file."""

import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).parent
VERSION = re.findall(r'^__version__ = "(.+)"', (ROOT / "corpusmill/versions.py").read_text(), re.M)

setup(
    name="corpusmill",
    version=VERSION[0],
    description="Raw text, Chinese first, to TFRecords, Parquet or Megatron files with Apache Beam",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=find_packages(include=["corpusmill*", "pipeline*", "transforms*"]),
    package_data={"": ["py.typed", "pom.xml", "*.java", "*.j2"]},
    entry_points={
        "console_scripts": [
            "corpusmill = pipeline.cli:main",
            "corpusmill-worker = pipeline.runners.flink.worker:main",
        ]
    },
    install_requires=[
        # One minor version: Flink's runner must match the SDK, and we use a few Beam internals.
        "apache-beam~=2.77.0",
        "backports.zstd>=1.0; python_version < '3.14'",
        "cryptography>=39",
        "etils[epy]>=1.9",
        "fastwarc>=2.1",
        "fsspec>=2025.3",
        "google-crc32c>=1.5",
        "huggingface-hub>=0.34",
        "isal>=1.7",
        "jieba==0.42.1",  # its dictionary and HMM tables decide the words
        "jinja2>=3.1.6",  # earlier sandboxes have holes
        "joblib>=1.3",
        "ml-dtypes>=0.5",
        "numba>=0.61",
        "numpy>=2.0",
        "opencc==1.4.2",  # its dictionaries decide the characters
        "orjson>=3.10",
        "packaging>=22",
        "protobuf>=4.22",
        "pyarrow>=14.0.1",
        "python-dateutil>=2.8",
        "pyyaml>=6.0",
        "requests>=2.32",
        "sentencepiece>=0.2.3",
        "tokenizers>=0.22,<1.0",  # transformers holds it below 1.0, which has another API
        "tqdm>=4.66",
        "universal-pathlib>=0.3",
    ],
    extras_require={
        "browser": ["playwright>=1.45"],
        "flink": ["apache-flink-libraries==1.20.3"],  # the version that Beam's runner is built on
        "gcp": ["apache-beam[gcp]", "gcsfs>=2025.3"],
        "s3": ["s3fs>=2025.3"],
        "tensorflow": ["tensorflow>=2.20"],
        "torch": ["torch>=2.4"],
        # pycld2's tables decide the languages. fastText's own package has no wheels.
        "web": ["fasttext-community>=0.11", "pycld2==0.42", "resiliparse>=2.1"],
        "frameworks": [
            "accelerate>=1.0",
            "datasets>=4",
            "megatron-core==0.16.1",
            "torch>=2.4",
            "torchdata>=0.11",
            "transformers>=4.57",
            "trl>=1.21",
        ],
        "test": [
            "bert-tensorflow==1.0.4",
            "hypothesis>=6.100",
            "psutil>=6.0",
            "pytest>=8.0",
            "pytest-xdist>=3.6",
            "tiktoken>=0.9",
        ],
        "lint": [
            "import-linter~=2.18",
            "mypy~=2.5",
            "ruff~=0.17.8",
            "types-psutil",
            "types-python-dateutil",
            "types-pyyaml",
            "types-tqdm",
        ],
    },
)
