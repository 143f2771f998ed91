"""The JSON API."""

import shutil
from asyncio import wrap_future
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Depends, Form, Query, Request, UploadFile
from fastapi import Path as InPath

from hyperqa.flows.app.documents import LARGEST_NUMBER, Answer, Answers, Asking, Batch, Naming, Refusal, Teaching, Text
from hyperqa.flows.app.guard import MAX_UPLOAD_BYTES, Json
from hyperqa.flows.commands.naming import name
from hyperqa.tasks.asking import teaching
from hyperqa.tasks.asking.answering import Answerer, Question
from hyperqa.tasks.asking.browsing import PHOTO_SIDE
from hyperqa.tasks.asking.examples import example_questions
from hyperqa.tasks.asking.live import Live
from hyperqa.tasks.report.photos import shown_photos
from hyperqa.warehouse import UserError

MAX_PHOTOS = 12
UPLOAD = "(upload)"  # the name of a photo that the warehouse does not hold
Document = dict[str, Any]


async def _live(request: Request) -> Live:
    return request.app.state.live


Current = Annotated[Live, Depends(_live)]
Start = Annotated[int, Query(ge=0, le=LARGEST_NUMBER, description="How many to pass over")]
Numbered = Annotated[int, InPath(ge=1, le=LARGEST_NUMBER)]
router = APIRouter(prefix="/api", responses={"4XX": {"model": Refusal}})
_examples: WeakKeyDictionary[Answerer, list[str]] = WeakKeyDictionary()


@router.get("/health")
def health(live: Current) -> Document:
    """The commit that is served. `run_id` is null until there is a model."""
    manifest = live.manifest()
    counts = {name: manifest.build.get(name, 0) for name in ("facts", "entities", "photos")}
    versions = {"commit": manifest.version, "data_version": manifest.build["data_version"]}
    return {"status": "ok", "run_id": live.run_id(), **versions, **counts}


@router.post("/ask", response_model=Answer)
async def ask(asking: Asking, live: Current) -> Json:
    """Answer one question."""
    (reply,) = await wrap_future(live.ask([asking.asked()]))
    if isinstance(reply, UserError):
        raise reply
    return Json(reply)


@router.post("/ask/batch", response_model=Answers)
async def ask_batch(batch: Batch, live: Current) -> Json:
    """Answer several questions from one commit. One that is at fault gets an `error`, and spoils no other."""
    replies = await wrap_future(live.ask([asking.asked() for asking in batch.questions]))
    return Json({"answers": [{"error": str(reply)} if isinstance(reply, UserError) else reply for reply in replies]})


@router.post("/ask/photo", response_model=Answer, max_body_size=MAX_UPLOAD_BYTES)
def ask_photo(question: Annotated[Text, Form()], photo: UploadFile, live: Current) -> Json:
    """Answer a question about an uploaded photo, which is not kept. The reply also has `photo`, as /photos gives it."""

    def look(model: Answerer) -> Document:
        stored = model.photos.with_content_of(path)
        image = stored or UPLOAD
        result, knowledge = model.ask_and_look(Question(question, image, folder=None if stored else path.parent))
        (shown,) = shown_photos(knowledge, [image], {image: path}, PHOTO_SIDE)
        return result | {"photo": shown | {"stored": bool(stored)}}

    with TemporaryDirectory(prefix="hyperqa-upload-") as folder:
        path = Path(folder, UPLOAD)
        with path.open("wb") as file:
            shutil.copyfileobj(photo.file, file)
        return Json(live.with_model(look).result())


@router.get("/examples")
async def examples(live: Current) -> list[str]:
    """A few questions about this knowledge base that the model answers surely."""

    def remembered(model: Answerer) -> list[str]:
        if model not in _examples:
            _examples[model] = example_questions(model)
        return _examples[model]

    return await wrap_future(live.with_model(remembered))


@router.get("/complete")
def complete(text: Text, live: Current) -> list[Document]:
    """Each `name` that the end of the text, `typed`, could be the start of."""
    return live.shelf().completions(text)


@router.get("/schema")
def schema(live: Current) -> Document:
    """The classes and the relations."""
    return live.shelf().schema


@router.get("/members")
def members(of: Text, live: Current, start: Start = 0) -> Document:
    """A page of one class's entities."""
    return live.shelf().members(of, start)


@router.get("/facts")
def facts(live: Current, entity: Text | None = None, relation: Text | None = None, start: Start = 0) -> Document:
    """A page of facts: all, or those of an entity's id, a relation, or both."""
    return live.shelf().facts(entity, relation, start)


@router.get("/photos")
def photos(image: Annotated[list[Text], Query(max_length=MAX_PHOTOS)], live: Current) -> list[Document]:
    """The warehouse's photos of these names, with their pixels in `src`, people and objects. Others are left out."""
    return live.shelf().photos(image)


@router.get("/strangers")
def strangers(live: Current, start: Start = 0) -> Document:
    """A page of the groups of unknown faces."""
    return live.shelf().strangers(start)


@router.get("/taught")
def taught(live: Current) -> list[Document]:
    """Every taught answer."""
    return teaching.list_teachings(live.store)


@router.post("/taught")
def teach(given: Teaching, live: Current) -> Document:
    """Teach a question's answer, as `hyperqa teach` does."""
    return teaching.teach(live.store, given.question, given.answers, given.image)


@router.delete("/taught/{number}")
def undo_teaching(number: Numbered, live: Current) -> Document:
    """Take back a taught answer."""
    return teaching.undo_teaching(live.store, number)


@router.get("/namings")
def namings(live: Current) -> Any:
    """Every naming of faces."""
    return name(warehouse=live.store.root)


@router.post("/namings")
def name_faces(given: Naming, live: Current) -> Any:
    """Name a group of faces, or one face, and build again, as `hyperqa name` does."""
    return name(given.name, group=given.group, image=given.image, face=given.face, warehouse=live.store.root)


@router.delete("/namings/{number}")
def undo_naming(number: Numbered, live: Current) -> Any:
    """Take back a naming, and build again."""
    return name(undo=number, warehouse=live.store.root)
