from tests.support.offers import gpu


def test_a_query_by_place_says_what_it_understood_and_what_it_left_out(slack):
    slack.find(gpu(), gpu(region="us-north-9"), gpu(region="eu-west-2"))
    slack.find(gpu(provider="azure", region="eastus"))
    lines = slack.say("8 x a100 us").splitlines()
    assert lines[0] == "Cheapest offers: A100, 8 GPUs, in the United States"
    assert lines[-2].startswith("2 of 2 offers")
    assert lines[-1] == "Note that the location leaves out 1 offer of unknown place (aws us-north-9)."
    assert "us-* leaves out Azure (eastus)" in slack.say("a100 us-*")
    assert "us-* leaves out Azure (eastus)" in slack.say("watch a100 us-*")


def test_a_watch_hears_only_of_its_places(slack):
    regions = ("eu-west-1", "eu-west-2", "eu-central-1")
    slack.find(*(gpu(10, region=region) for region in regions))
    assert "in the EU, not in Germany" in slack.say("watch a100 eu not:germany")
    [(_, text)] = slack.tick(*(gpu(price, region=region) for price, region in zip((8, 7, 6), regions, strict=True)))
    assert "cheapest" not in text.lower()
    assert [region for region in regions if region in text] == ["eu-west-1"]


def test_clouds_can_be_left_out_by_their_titles(slack):
    slack.find(gpu())
    assert "A100, not on Hot Aisle or Latitude.sh" in slack.say("a100 not:Hot Aisle,Latitude.sh")
    assert "not on Hot Aisle or Latitude.sh" in slack.say("watch a100 not:Hot Aisle,Latitude.sh")
    assert "not on Hot Aisle or Latitude.sh" in slack.say("cost 8xA100 not:Hot Aisle,Latitude.sh for 3w")
