"""Tiny checkpoints of the multilingual models, with tokenizer files made as their makers make them.

Each folder has a trained SentencePiece model and no tokenizer.json, and the published list of languages.
"""

import io
import json

import sentencepiece
import torch
import transformers as hf
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES as NLLB_CODES

from tests.tiny import toy_pairs

MODELS = ["nllb", "m2m100", "mbart50", "madlad", "marian"]

# The target languages of opus-mt-en-mul, and the tag for Brazil that opus-mt-tc-big-en-pt has.
MARIAN_CODES = """
abk acm ady afb afh_Latn afr akl_Latn aln amh ang_Latn apc ara arg arq ary arz asm ast avk_Latn awa aze_Latn
bak bam_Latn bel bel_Latn ben bho bod bos_Latn bre brx brx_Latn bul bul_Latn cat ceb ces cha che chr chv
cjy_Hans cjy_Hant cmn cmn_Hans cmn_Hant cor cos crh crh_Latn csb_Latn cym dan deu dsb dtp dws_Latn egl ell
enm_Latn epo est eus ewe ext fao fij fin fkv_Latn fra frm_Latn frr fry fuc fuv gan gcf_Latn gil gla gle glg
glv gom gos got_Goth grc_Grek grn gsw guj hat hau_Latn haw heb hif_Latn hil hin hnj_Latn hoc hoc_Latn hrv
hsb hun hye iba ibo ido ido_Latn ike_Latn ile_Latn ilo ina_Latn ind isl ita izh jav jav_Java jbo jbo_Cyrl
jbo_Latn jdt_Cyrl jpn kab kal kan kat kaz_Cyrl kaz_Latn kek_Latn kha khm khm_Latn kin kir_Cyrl kjh kpv krl
ksh kum kur_Arab kur_Latn lad lad_Latn lao lat_Latn lav ldn_Latn lfn_Cyrl lfn_Latn lij lin lit liv_Latn lkt
lld_Latn lmo ltg ltz lug lzh lzh_Hans mad mah mai mal mar max_Latn mdf mfe mhr mic min mkd mlg mlt mnw moh
mon mri mwl mww mya myv nan nau nav nds niu nld nno nob nob_Hebr nog non_Latn nov_Latn npi nya oci ori
orv_Cyrl oss ota_Arab ota_Latn pag pan_Guru pap pau pdc pes pes_Latn pes_Thaa pms pnb pob pol por ppl_Latn
prg_Latn pus quc qya qya_Latn rap rif_Latn roh rom ron rue run rus sag sah san_Deva scn sco sgs shs_Latn
shy_Latn sin sjn_Latn slv sma sme smo sna snd_Arab som spa sqi srp_Cyrl srp_Latn stq sun swe swg swh tah tam
tat tat_Arab tat_Latn tel tet tgk_Cyrl tha tir tlh_Latn tly_Latn tmw_Latn toi_Latn ton tpw_Latn tso tuk
tuk_Latn tur tvl tyv tzl tzl_Latn udm uig_Arab uig_Cyrl ukr umb urd uzb_Cyrl uzb_Latn vec vie vie_Hani
vol_Latn vro war wln wol wuu xal xho yid yor yue yue_Hans yue_Hant zho zho_Hans zho_Hant zlm_Latn zsm_Latn
zul zza
""".split()  # noqa: SIM905
# The tags of madlad400-3b-mt. Some name a script, a region or a task, and no language.
MADLAD_CODES = """
Arab Armn Beng CA Cans Cher Cyrl Deva Ethi Geor Grek Gujr Guru Hans Hant Hebr IR Jpan Khmr Knda Kore Latn
Mlym Mymr NL Orya RU Taml Telu Tfng Thaa Thai Tibt ZW abt ace ace_Arab acf ada adh ady af agr ahk ak akb alt
alz am amu an ang ann ape ar arn ary arz as av awa ay az az_RU ba back_translated ban bar bas bbc bci be ber
ber_Latn bew bg bg_Latn bgp bho bi bik bim bjn bjn_Arab bm bn bn_Latn bo bqc br bru brx bs bts btx bua bug
bum bus bzj ca cab cac cak cbk cce ce ceb cfm ch chk chm chr ckb cnh co cr_Latn crh crh_Latn crs cs ctd_Latn
ctu cuk cv cy da de din dje djk dln doi dov dtp dv dwr dyu dz ee el el_Latn emp en en_xx_simple enq eo es et
eu fa ff ffm fi fil fip fj fo fon fr fr_CA frp fur fuv fy ga gag gbm gd gl gn gof gom gom_Latn gor grc gsw
gu gu_Latn gub guc guh gui gv gvl gym ha haw he hi hi_Latn hif hil hmn hne ho hr ht hu hui hus hvn hy iba
ibb id ify ig ilo inb io is iso it iu ium izz ja jac jam jiv jv jvn ka kaa kaa_Latn kac kbd kbp kek kg kha
kj kjg kjh kk kl km kmb kmz_Latn kn kn_Latn knj ko koi kos kr kr_Arab krc kri ks ks_Deva ksd ksw ktu ku kum
kv kw kwi ky la laj lb lg lhu li lij lmo ln lo lrc lt ltg lu lus lv mad mag mai mak mam mas mass maz mbt mdf
meo meu mfe mg mgh mh mi min miq mk mkn ml ml_Latn mn mni mps mqy mr mrj mrw ms ms_Arab ms_Arab_BN msb msi
msm mt mwl my myv nan_Latn_TW ndc_ZW nds nds_NL ne new ngu nhe nia nij niq nl nn nnb no noa nog nr nso nus
nut nv ny nyu nzi oc oj om or os otq pa pag pap pau pck pis pl pon ppk prs ps pt qu qub quc quf quh qup quy
qvc qvi qvz qxr raj rcf rki rm rmc rn ro rom ru ru_Latn rw rwo sa sah sat_Latn sc scn sd sda se seh sg sh
shn shp si sja sk skr sl sm smt sn so spp sq sr srm srn ss st stq su sus suz sv sw sxn syr szl ta ta_Latn
tab taj taq taq_Tfng tbz tca tcy tdx te te_Latn teo tet tg th ti tiv tk tks tlh tll tly_IR tn to toj tr
translate transliterate trp ts tsc tsg tt tuc tvl twu tyv tyz tzh tzj tzm tzo ubu udm ug uk ur uz ve vec vi
wa wal war wo wuu xal xh yap yi yo yua zap zh zh_Hant zh_Latn zne zu zxx_xx_dtynoise zza
""".split()  # noqa: SIM905

_TEXT = [text for pair in toy_pairs(100) for text in pair] + [
    "0123456789 .,!?<>%-_ ABCDEFGHIJKLMNOPRSTWZ jqxy"
]
_SIZE = {
    "d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32,
    "encoder_attention_heads": 2, "decoder_attention_heads": 2, "max_position_embeddings": 64,
}  # fmt: skip


def write_checkpoint(name, folder, byte_fallback=False):
    files, tokenizer_config, config = _MAKERS[name](byte_fallback) if name == "madlad" else _MAKERS[name]()
    for file, content in (files | {"tokenizer_config.json": tokenizer_config}).items():
        (folder / file).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    torch.manual_seed(0)
    hf.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def _train(size=110, **options):
    """A SentencePiece model's file, and its pieces after the three special ones."""
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_TEXT), model_writer=file, vocab_size=size, character_coverage=1.0,
        hard_vocab_limit=False, minloglevel=2, num_threads=1, **options,
    )  # fmt: skip
    model = sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())
    return file.getvalue(), [model.id_to_piece(index) for index in range(3, len(model))]


def _numbered(tokens):
    return {token: index for index, token in enumerate(tokens)}


def _nllb():
    file, pieces = _train(model_type="bpe")
    settings = {"tokenizer_class": "NllbTokenizer", "additional_special_tokens": NLLB_CODES, "src_lang": None}
    config = hf.M2M100Config(vocab_size=len(pieces) + len(NLLB_CODES) + 5, **_SIZE)
    return {"sentencepiece.bpe.model": file}, settings, config


def _m2m100():
    file, pieces = _train(model_type="bpe")
    files = {
        "sentencepiece.bpe.model": file,
        "vocab.json": _numbered(["<s>", "<pad>", "</s>", "<unk>", *pieces]),
    }
    return files, {"src_lang": None, "tgt_lang": None}, hf.M2M100Config(vocab_size=len(pieces) + 112, **_SIZE)


def _mbart50():
    file, pieces = _train()
    config = hf.MBartConfig(vocab_size=len(pieces) + 57, decoder_start_token_id=2, **_SIZE)
    return {"sentencepiece.bpe.model": file}, {"tokenizer_class": "MBart50Tokenizer"}, config


def _madlad(byte_fallback):
    tags = [f"<2{code}>" for code in MADLAD_CODES]
    size = 110 + len(tags) + 256 * byte_fallback
    file, pieces = _train(size, user_defined_symbols=tags, byte_fallback=byte_fallback)
    settings = {"tokenizer_class": "T5Tokenizer", "pad_token": "<s>", "extra_ids": 0}
    config = hf.T5Config(
        vocab_size=len(pieces) + 3, d_model=16, d_kv=8, d_ff=32, num_layers=1, num_heads=2,
        feed_forward_proj="gated-gelu", decoder_start_token_id=0, pad_token_id=1, eos_token_id=2,
    )  # fmt: skip
    return {"spiece.model": file}, settings, config


def _marian():
    file, pieces = _train()
    vocabulary = _numbered(["</s>", "<unk>", *pieces, *(f">>{code}<<" for code in MARIAN_CODES), "<pad>"])
    pad_id = vocabulary["<pad>"]
    config = hf.MarianConfig(
        vocab_size=len(vocabulary), pad_token_id=pad_id, decoder_start_token_id=pad_id, **_SIZE
    )
    files = {"source.spm": file, "target.spm": file, "vocab.json": vocabulary}
    return files, {"source_lang": "eng", "target_lang": "mul"}, config


_MAKERS = {"nllb": _nllb, "m2m100": _m2m100, "mbart50": _mbart50, "madlad": _madlad, "marian": _marian}
