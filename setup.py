from pathlib import Path

from setuptools import find_packages, setup

setup(
    name="keml_tf",
    version="0.6.0",
    description="Classifies how two terms are related: KEML and CR-CNN in TensorFlow",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    license_files=["LICENSE", "keml_tf/data/wordnet_files/LICENSE"],
    python_requires=">=3.14,<3.15",  # TensorFlow has no build for 3.15
    packages=find_packages(include=["keml_tf", "keml_tf.*"]),
    package_data={
        "keml_tf": ["py.typed", "pretrained_weights/**"],
        "keml_tf.data": ["wordnet_files/**"],
        "keml_tf.taxonomy": ["default_weights.json", "review_page_files/*"],
    },
    entry_points={"console_scripts": ["keml-tf = keml_tf.main:main"]},
    # Each range starts at the release series in constraints.txt, which the tests run on.
    # tf-models-official belongs here once a release supports this TensorFlow; see BUILD.md.
    install_requires=[
        "absl-py>=2.5,<3",
        "fastobo>=0.14.2,<0.15",
        "filelock>=4.7,<5",
        "huggingface_hub>=2.9,<3",
        "matplotlib>=3.11,<4",
        "ml_dtypes>=0.7,<1",
        "networkx>=3.7,<4",
        "numpy>=2.5,<2.6",  # TensorFlow 2.22 fails to import beside 2.6
        "openpyxl>=3.1,<4",
        "pandas>=3.1,<4",
        "platformdirs>=4.16,<5",
        "pooch>=1.9,<2",
        "rdflib>=7.6,<8",
        "safetensors>=0.8,<1",
        "scipy>=1.18,<2",
        "sentencepiece>=0.2.3,<0.3",
        "tensorboard>=2.22,<2.23",
        "tensorflow>=2.22,<2.23",
        "tensorflow-text>=2.22,<2.23",
        "tf-keras>=2.22,<2.23",
        "tqdm>=4.70,<5",
    ],
    extras_require={
        "gpu": ["tensorflow[and-cuda]>=2.22,<2.23"],
        "parquet": ["pyarrow"],
        # PyTorch and transformers are the tests' reference; they and ONNX Runtime are the peers.
        "dev": [
            "dask[dataframe,distributed]",
            "gin-config",  # for tf-models-official
            "hypothesis",
            "import-linter",
            "mypy",
            "onnx",
            "onnxruntime",
            "pandas-stubs",
            "playwright",
            "py-cpuinfo",
            "pyarrow",
            "pytest",
            "pytest-xdist",
            "ruff",
            "scikit-learn",
            "skosify",
            "tokenizers",
            "torch",
            "transformers",
        ],
    },
)
