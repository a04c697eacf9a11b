import pytest

from hf_nar.families.codec import Codec
from hf_nar.families.tags import language_codes, source_code, target_code, target_tags
from tests.multilingual import MODELS

# A locale, and its code in NLLB, M2M100, mBART-50, MADLAD and Marian. A dash is for one that a model lacks.
TABLE = """
af           afr_Latn  af  af_ZA  af       afr
am           amh_Ethi  am  -      am       amh
ar           arb_Arab  ar  ar_AR  ar       ara
ar-EG        arb_Arab  ar  ar_AR  ar       ara
az           azj_Latn  az  az_AZ  az       aze_Latn
bg_BG        bul_Cyrl  bg  -      bg       bul
bn-BD        ben_Beng  bn  bn_IN  bn       ben
ca@valencia  cat_Latn  ca  -      ca       cat
cs-CZ        ces_Latn  cs  cs_CZ  cs       ces
da           dan_Latn  da  -      da       dan
DE           deu_Latn  de  de_DE  de       deu
de-CH        deu_Latn  de  de_DE  de       deu
de-DE-1996   deu_Latn  de  de_DE  de       deu
de_DE.UTF-8  deu_Latn  de  de_DE  de       deu
de_DE_formal deu_Latn  de  de_DE  de       deu
ger          deu_Latn  de  de_DE  de       deu
el           ell_Grek  el  -      el       ell
eng-GB       eng_Latn  en  en_XX  en       -
es-419       spa_Latn  es  es_XX  es       spa
es_MX        spa_Latn  es  es_XX  es       spa
et           est_Latn  et  et_EE  et       est
eu           eus_Latn  -   -      eu       eus
fa           pes_Arab  fa  fa_IR  fa       pes
fa-IR        pes_Arab  fa  fa_IR  fa       pes
fa-AF        prs_Arab  fa  fa_IR  prs      pes
fi           fin_Latn  fi  fi_FI  fi       fin
fil          tgl_Latn  tl  tl_XX  fil      -
tl           tgl_Latn  tl  tl_XX  fil      -
fr-FR        fra_Latn  fr  fr_XX  fr       fra
fr-CA        fra_Latn  fr  fr_XX  fr_CA    fra
he           heb_Hebr  he  he_IL  he       heb
iw           heb_Hebr  he  he_IL  he       heb
hi-IN        hin_Deva  hi  hi_IN  hi       hin
hi-Latn      -         -   -      hi_Latn  -
hr           hrv_Latn  hr  hr_HR  hr       hrv
hu           hun_Latn  hu  -      hu       hun
id           ind_Latn  id  id_ID  id       ind
in           ind_Latn  id  id_ID  id       ind
it-IT        ita_Latn  it  it_IT  it       ita
ja-JP        jpn_Jpan  ja  ja_XX  ja       jpn
kk           kaz_Cyrl  kk  kk_KZ  kk       kaz_Cyrl
ko           kor_Hang  ko  ko_KR  ko       -
ko-KR        kor_Hang  ko  ko_KR  ko       -
lt           lit_Latn  lt  lt_LT  lt       lit
lv           lvs_Latn  lv  lv_LV  lv       lav
mn           khk_Cyrl  mn  mn_MN  mn       mon
ms-MY        zsm_Latn  ms  -      ms       zsm_Latn
nb           nob_Latn  no  -      no       nob
nb_NO        nob_Latn  no  -      no       nob
nn           nno_Latn  -   -      nn       nno
no           nob_Latn  no  -      no       nob
ne           npi_Deva  ne  ne_NP  ne       npi
nl-BE        nld_Latn  nl  nl_XX  nl       nld
nso          nso_Latn  ns  -      nso      -
pl           pol_Latn  pl  pl_PL  pl       pol
ps           pbt_Arab  ps  ps_AF  ps       pus
pt           por_Latn  pt  pt_XX  pt       por
pt_BR        por_Latn  pt  pt_XX  pt       pob
pt-PT        por_Latn  pt  pt_XX  pt       por
ro           ron_Latn  ro  ro_RO  ro       ron
ru-RU        rus_Cyrl  ru  ru_RU  ru       rus
sk           slk_Latn  sk  -      sk       -
sl           slv_Latn  sl  sl_SI  sl       slv
sq           als_Latn  sq  -      sq       sqi
sr           srp_Cyrl  sr  -      sr       srp_Cyrl
sr@latin     -         -   -      sh       srp_Latn
sr-Latn-RS   -         -   -      sh       srp_Latn
b+sr+Latn    -         -   -      sh       srp_Latn
sv-SE        swe_Latn  sv  sv_SE  sv       swe
sw           swh_Latn  sw  sw_KE  sw       swh
th           tha_Thai  th  th_TH  th       tha
tr           tur_Latn  tr  tr_TR  tr       tur
uk           ukr_Cyrl  uk  uk_UA  uk       ukr
ur           urd_Arab  ur  ur_PK  ur       urd
uz           uzn_Latn  uz  -      uz       uzb_Latn
vi           vie_Latn  vi  vi_VN  vi       vie
yue          yue_Hant  -   -      -        yue
zh           zho_Hans  zh  zh_CN  zh       cmn_Hans
zh-CN        zho_Hans  zh  zh_CN  zh       cmn_Hans
ZH-HANS      zho_Hans  zh  zh_CN  zh       cmn_Hans
zh-Hant      zho_Hant  -   -      zh_Hant  cmn_Hant
zh-CHT       zho_Hant  -   -      zh_Hant  cmn_Hant
zh-HK        zho_Hant  zh  -      zh_Hant  cmn_Hant
zh_TW        zho_Hant  zh  -      zh_Hant  cmn_Hant
"""
ROWS = [line.split() for line in TABLE.strip().splitlines()]


def codes_of(tokenizer):
    return language_codes(tokenizer) or target_tags(tokenizer)


def resolved(locale, codes):
    try:
        return target_code(locale, codes)
    except ValueError as error:
        return "-" if "the nearest are" in str(error) else str(error)


@pytest.mark.parametrize("name", MODELS)
def test_common_locales_get_the_model_s_own_codes(multilingual, name):
    codes = codes_of(multilingual(name)[1])
    expected = {locale: own[MODELS.index(name)] for locale, *own in ROWS}
    assert {locale: resolved(locale, codes) for locale in expected} == expected


@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("nllb", "por_Latn"),
        ("m2m100", "__pt__"),
        ("mbart50", "pt_XX"),
        ("madlad", "<2pt>"),
        ("marian", ">>pob<<"),
    ],
)
def test_the_tag_reaches_the_model(multilingual, name, tag):
    model, tokenizer = multilingual(name)
    codec = Codec(model, tokenizer, "en_US", "pt_BR")
    given = [*codec.encode_sources(["red"])[0], codec.generate_options.get("forced_bos_token_id")]
    assert given.count(tokenizer.convert_tokens_to_ids(tag)) == 1


@pytest.mark.parametrize(
    ("name", "wanted", "nearest"),
    [
        ("nllb", "sr@latin", "srp_Cyrl"),
        ("nllb", "gsw", "deu_Latn"),
        ("m2m100", "nn", "no"),
        ("mbart50", "zh-TW", "zh_CN"),
        ("mbart50", "ca", "es_XX"),
        ("nllb", "deu_Latin", "deu_Latn"),
    ],
)
def test_a_refusal_names_the_nearest_codes(multilingual, name, wanted, nearest):
    with pytest.raises(
        ValueError, match=rf"no language '{wanted}'\. It has \d+, and the nearest are {nearest},"
    ):
        target_code(wanted, codes_of(multilingual(name)[1]))


def test_a_code_that_names_no_script_is_read_in_any_and_written_with_a_warning(caplog):
    assert source_code("sr@latin", ["sr", "zh"]) == "sr"
    assert not caplog.messages
    assert target_code("zh-TW", ["sr", "zh"]) == "zh"
    assert caplog.messages == ["The model has only 'zh' for 'zh-TW', so it may write another script."]


def test_spaces_round_a_code_do_not_count():
    assert target_code(" de ", ["deu_Latn", "fra_Latn"]) == "deu_Latn"


def test_regions_of_the_older_opus_models():
    codes = ["es", "es_AR", "es_MX", "fr", "fr_CA", "pt_BR", "pt_PT", "pt_br"]
    wanted = {"es-MX": "es_MX", "es-419": "es", "fr-BE": "fr", "pt-BR": "pt_BR", "pt_br": "pt_br"}
    assert {locale: target_code(locale, codes) for locale in wanted} == wanted
    with pytest.raises(ValueError, match="could mean pt_BR or pt_PT"):
        target_code("pt", codes)


def test_words_in_angle_quotes_are_no_tag(multilingual):
    codec = Codec(*multilingual("marian"), "en", "de", prefix="")
    assert codec.decode_source(codec.encode_sources([">>red dog<< old"])[0]) == ">>red dog<< old"
    assert codec.encode_sources([">>deu<< old"])[0][0] == codec.tokenizer.convert_tokens_to_ids(">>deu<<")
