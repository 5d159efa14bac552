from contextlib import suppress
from decimal import Decimal
from itertools import permutations

import pytest

from gpuradar.offers.names import stated
from gpuradar.offers.words import WordError, parse
from gpuradar.providers import registry

PROVIDERS = ("aws", "lambdalabs", "vastai")
EIGHT = {"min_gpu_count": 8, "max_gpu_count": 8}
EIGHTY = {"min_gpu_memory": 80, "max_gpu_memory": 80}
UNDER = {"max_price_per_gpu": Decimal("2.5")}


@pytest.mark.parametrize(
    ("words", "filters"),
    [
        ("", {}),
        ("a100 spot us-*", {"gpu_name": ["a100"], "spot": True, "region": ["us-*"]}),
        *((words, {"gpu_name": ["a100"], **EIGHT}) for words in ("a100:8", "8xA100", "a100x8", "8x a100", "a100 x8")),
        ("A100:80GB:8", {"gpu_name": ["A100"], **EIGHT, **EIGHTY}),
        ("A100:8 H100:8", {"gpu_name": ["A100", "H100"], **EIGHT}),
        ("H100:2+", {"gpu_name": ["H100"], "min_gpu_count": 2}),
        ("H100:2-4", {"gpu_name": ["H100"], "min_gpu_count": 2, "max_gpu_count": 4}),
        ("A10:1/6", {"gpu_name": ["A10"], "min_gpu_count": 1 / 6, "max_gpu_count": 1 / 6}),
        *(
            (words, {"gpu_name": ["h100"], **EIGHT})
            for words in ("8 x h100", "h100 x 8", "8 h100", "8 \u00d7 h100", "h100 8 x", "h100 8 gpus", "8-gpu h100")
        ),
        *((words, {"gpu_name": ["a100"], **EIGHT}) for words in ("a100 x 8", "8*a100", "8 * a100")),
        ("a100 80gb x 8", {"gpu_name": ["a100"], **EIGHT, **EIGHTY}),
        ("h100 gb", {"gpu_name": ["h100"], "location": ["GB"]}),
        ("4090 GB", {"gpu_name": ["4090"], "location": ["GB"]}),
        ("A100:80 GB", {"gpu_name": ["A100"], **EIGHTY}),
        ("h100-8x", {"gpu_name": ["h100-8x"], **EIGHT}),
        ("4090 x 8", {"gpu_name": ["4090"], **EIGHT}),
        ("8 rtx 4090 under 2.5", {"gpu_name": ["rtx 4090"], **EIGHT, **UNDER}),
        ("under 2.5 h100", {"gpu_name": ["h100"], **UNDER}),
        *((words, {"location": ["US"]}) for words in ("us", "USA", "in the united states", "location:us")),
        ("uk, EU or north america", {"location": ["GB", "EU", "north-america"]}),
        ("arm ca", {"cpu_arch": ["arm"], "location": ["CA"]}),
        ("h100 IN spot", {"gpu_name": ["h100"], "location": ["IN"], "spot": True}),
        ("NO location:in india", {"location": ["NO", "IN"]}),
        ("us in stock", {"location": ["US"], "availability": ["available"]}),
        ("eastus us-east", {"region": ["eastus", "us-east"]}),
        ("not:china,russia not:hong kong", {"exclude_location": ["CN", "RU", "HK"]}),
        ("not:lambda not:us-west-*", {"exclude_provider": ["lambdalabs"], "exclude_region": ["us-west-*"]}),
        ("Lambda Labs, Vast.ai", {"provider": ["lambdalabs", "vastai"]}),
        ("not:Lambda Labs not:vast.ai", {"exclude_provider": ["lambdalabs", "vastai"]}),
        ("not:Lambda Labs,Vast.ai", {"exclude_provider": ["lambdalabs", "vastai"]}),
        ("not: aws,vastai", {"exclude_provider": ["aws", "vastai"]}),
        ("not:hong kong,united arab emirates,china", {"exclude_location": ["HK", "AE", "CN"]}),
        ("not:aws us,japan", {"exclude_provider": ["aws"], "location": ["US", "JP"]}),
        ("not:hong kong us,japan", {"exclude_location": ["HK"], "location": ["US", "JP"]}),
        ("lambda vast", {"provider": ["lambdalabs", "vastai"]}),
        ("a100-80gb", {"gpu_name": ["a100-80gb"]}),
        ("a100, h100 80 GB", {"gpu_name": ["a100", "h100"], **EIGHTY}),
        ("80GB+", {"min_gpu_memory": 80}),
        ("40GB..80GB", {"min_gpu_memory": 40, "max_gpu_memory": 80}),
        ("rtx 4090 spot", {"gpu_name": ["rtx 4090"], "spot": True}),
        ("h100 nvl:8", {"gpu_name": ["h100 nvl"], **EIGHT}),
        ("80gb rtx 4090,h100", {"gpu_name": ["rtx 4090", "h100"], **EIGHTY}),
        ("h100 sxm", {"gpu_name": ["h100"], "gpu_form": ["sxm"]}),
        *((name, {"gpu_name": [name]}) for name in ("mi300x", "rtx4090", "4090", "RTX6000Ada", "a10g")),
        *((words, {"spot": False}) for words in ("on-demand", "On Demand", "ondemand")),
        *((words, {"availability": ["available"]}) for words in ("in-stock", "in stock")),
        *((words, UNDER) for words in ("under 2.50", "under $2.50/hr", "<2.5", "below 2,50")),
        ("AWS or lambda in us-east-1", {"provider": ["aws", "lambdalabs"], "region": ["us-east-1"]}),
        ("region:eastus p4d.* raw:Zeta", {"region": ["eastus"], "instance_name": ["p4d.*"], "gpu_name": ["Zeta"]}),
    ],
)
def test_words_become_filters(words, filters):
    assert parse(words, PROVIDERS) == parse(words.split(), PROVIDERS) == filters


def test_the_caller_may_teach_it_other_names():
    names = {"region": ["eastus"], "gpu_name": ["Zeta9"]}
    assert parse("EastUS zeta9:8", names=names) == {"region": ["EastUS"], "gpu_name": ["zeta9"], **EIGHT}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("h1OO", "Did you mean 'H100'"),
        ("asw", "Did you mean 'aws'"),
        ("sopt", "Did you mean 'spot'"),
        ("zzzzzz", "Try words such as"),
        ("a100-20gb", "comes with 40 or 80 GB"),
        ("a100 8", "could be a count, a size or a price"),
        *((words, "a count or a size") for words in ("a100:", "a100:many", "a100:0", "a100:-1", "a100:1/0")),
        *((words, "US dollars") for words in ("under", "under cheap", "under -1", "under 1,000", "under nan")),
        *((words, "'nvlink' is no part") for words in ("nvlink l4", "l4 nvlink", "h100-nvlink")),
        *((words, "limits the price") for words in ("h100 under 8 gpus", "over 1 GPU")),
        ("h100-spot", "a word of its own"),
        *((words, "For India") for words in ("h100 in", "us,in,jp", "in or us")),
        ("no spot", "For Norway"),
        ("europa", "Did you mean 'europe'"),
        *((words, "leaves out a place") for words in ("not china", "not:", "not:h100", "not:spot", "not:aws,h100")),
        *((words, "two of a kind") for words in ("h100 or spot", "not:china or russia")),
        ("8 x h100 4 x a100", "one GPU count"),
        ("spot on-demand", "spot or on-demand"),
        ("a100:8 h100", "one GPU count"),
        ("40gb 80gb", "given twice"),
        ("over 3 under 2", "nothing can match"),
        ("spot " * 99, "too long"),
        ("a100," * 40 + "x" * 300, "too long"),
    ],
)
def test_what_is_not_understood_says_why(words, message):
    with pytest.raises(WordError, match=message):
        parse(words, PROVIDERS)


@pytest.mark.parametrize("model", ["l4", "4090"])
def test_no_word_beside_a_model_vanishes(model, monkeypatch):
    monkeypatch.setattr("difflib.get_close_matches", lambda *_, **__: [])  # the hints are slow

    def meaning(words):
        with suppress(WordError):
            found = parse(words, PROVIDERS)
            return found | {"gpu_name": list(map(stated, found.get("gpu_name", ())))}
        return None

    others = ("2", "x", "nvlink", "gddr6", "spot", "vws", "core", "sxm5", "aws", "us", "24gb")
    said = [words for words in permutations((model, *others), 3) if model in words and meaning(words)]
    assert len(said) > 50
    # `2 x l4` and `2 l4` are the same, but no other word may be without effect.
    idle = [(w, x) for w in said for x in w if x != "x" and meaning([y for y in w if y != x]) == meaning(w)]
    assert idle == []


def test_a_cloud_can_be_typed_as_our_messages_name_it():
    for name, provider in registry.PROVIDERS.items():
        assert parse(f"{provider.title} spot", registry.PROVIDERS) == {"provider": [name], "spot": True}
