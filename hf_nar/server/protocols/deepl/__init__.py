"""DeepL's protocol: texts, languages, glossaries and documents."""

from fastapi import APIRouter
from fastapi.responses import JSONResponse

from ..protocol import Protocol
from . import documents, glossaries, languages, texts

router = APIRouter(tags=["DeepL"])
for part in (texts, languages, glossaries, documents):
    router.include_router(part.router)

PROTOCOL = Protocol(
    router,
    ("/v2/", "/v3/"),
    lambda refusal: JSONResponse({"message": str(refusal)}, refusal.status),
    upload_paths=("/v2/document", "/v2/glossaries", "/v3/glossaries"),
    open_while_stopping=("/v2/document/",),
)
