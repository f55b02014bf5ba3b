"""What is derived from the training split before any network is trained."""

from assets.build import Build, Facts
from assets.checks import Check, agrees_with_whoosh, no_held_out_pair_is_indexed
from assets.stored_asset import stored_asset
from assets.withholding import withheld
from ml.corpus import PAIR_COLUMNS
from ml.evaluation.vectors import WordVectors
from ml.retrieval.engines import build_index
from ml.retrieval.prototypes import build_prototypes
from ml.retrieval.whoosh_index import WhooshIndex
from ml.training.encoded import EncodedCorpus


@stored_asset("indexes", no_held_out_pair_is_indexed)
def response_index(build: Build) -> Facts:
    """BM25 over training responses, which finds the prototypes to train on."""
    index = build_index(build.corpus, "response", build.settings.retrieval, build.folder)
    return {"pairs": len(index), "terms": len(index.terms)}


@stored_asset("indexes", no_held_out_pair_is_indexed)
def context_index(build: Build) -> Facts:
    """The training pairs, and BM25 over their contexts, which finds prototypes to reply from."""
    blocked, forgotten = withheld(build.graph.home, build.settings)
    index = build_prototypes(
        build.corpus, build.settings.retrieval, build.folder, blocked | forgotten
    )
    return {"pairs": len(index), "terms": len(index.terms)}


@stored_asset("indexes", no_held_out_pair_is_indexed, Check(agrees_with_whoosh, blocking=False))
def search_index(build: Build) -> Facts:
    """The Whoosh index of training pairs, which serves `protoedit search`."""
    pairs = build.corpus.read(PAIR_COLUMNS, "train")
    WhooshIndex.build(pairs, build.folder)
    return {"pairs": len(pairs)}


@stored_asset("indexes")
def vocabulary(build: Build) -> Facts:
    """The tokens that the networks know, their usual letter case, and the corpus as their ids."""
    encoded = EncodedCorpus.build(build.corpus, build.settings.model.words, build.folder)
    known = encoded.responses.values < len(encoded.vocabulary)
    return {"tokens": len(encoded.vocabulary), "coverage": float(known.mean())}


@stored_asset("indexes")
def word_vectors(build: Build) -> Facts:
    """The vectors behind the embedding metrics: the user's, or trained on training responses."""
    if file := build.graph.vectors_file():
        vectors, source = WordVectors.read(file), file.name
    else:
        vectors, source = WordVectors.train(build.corpus.tokens("response", "train")), "skip-gram"
    vectors.save(build.folder)
    return {"source": source, "words": len(vectors.words), "width": vectors.vectors.shape[1]}
