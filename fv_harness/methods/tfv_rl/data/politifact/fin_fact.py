"""The PolitiFact articles that Fin-Fact's authors scraped, a file a topic."""

from fv_harness.benchmarks.downloads import OfficialFile

NAME = "fin_fact"

_FOLDER = "https://raw.githubusercontent.com/IIT-DM/Fin-Fact/b89ea6a09342dcced3dfa43ed8e35ed810bf8783/json_new"
_TOPICS = {
    "bankruptcy": (375188, "e5e69110033adb793963f8fadc1198abbf448426854bb47f92d4d8eafd00a078"),
    "campaign_finance": (3128957, "f6c141f56707c9a4c9d49d39bf048713ac18004a82a503020ede8216cdcb1efe"),
    "cap_trade": (406685, "d211159fbd06a004cef283f35ae93a4ea001c74e49e62daa92c3b5a31d2362e5"),
    "city_budget": (1223063, "db9f71cfe7f375c8292b4bad3d189ff06ed5c725813ec4ce02d8e776a3eb2fb2"),
    "county_budget": (680833, "042f122112adf5715809cf0913eb73d8ec88bbf2176b3057c0ed066c742066a9"),
    "debt": (1728381, "2007360451ca1a5ad86052b637fe4f7a28c293f45ebd387b2053196e60b7e82c"),
    "financial_regulation": (1534027, "3e73022c9c363203776d250e3585938a4796d6975502bfb3fa93a8af8ca84e81"),
    "income": (2464298, "6feff81d6f61bcdda50923c186ca0da91b9a630f489d42a32c6e491ab71df92a"),
    "pensions": (582833, "a10803919faa2685b1c5c6e40b8acaed1b27b05110f170015867a7264ddfcb73"),
    "trade": (1914800, "629fd02b64b68d6c4af5a5140452805f5879d0aded271e5bc20c38cda912754d"),
    "wall_street": (171773, "4faac5591b9fbe434c5457a6e5e46d656f4fcc27e60da152f26bdb2fd31170ed"),
    "wealth": (885463, "b5454b5453b934d61404ebc4f145492ecc8253546881797ecc8d1a0b29204da2"),
}
FILES = [OfficialFile("politifact/articles", f"{_FOLDER}/{topic}.json", *known) for topic, known in _TOPICS.items()]
