"""What the page can ask for, and what it can do."""

from typing import Annotated

from fastapi import Body, FastAPI, Query, Response
from fastapi.responses import JSONResponse

from heartread.beats.vocabulary import LABELS
from heartread.corrections.edits import (
    Edit,
    GroupEdit,
    RulingEdit,
    Seconds,
    StretchEdit,
    Symbol,
    steps_of,
)
from heartread.errors import InputError
from heartread.files import escaped
from heartread.report.wording import Clock
from heartread.review import places, resting_views, views, words
from heartread.review.session import ReviewSession
from heartread.review.views import Content

Time = Annotated[Seconds, Body()]
Span = Annotated[tuple[Seconds, Seconds], Body()]
Label = Annotated[Symbol, Body()]
Kind = Annotated[str, Body()]
_STILL_UNREADABLE = (
    " Where no beats were found it is unreadable. Mark it Readable and add them, or mark a Pause."
)


def add_views(app: FastAPI, session: ReviewSession) -> None:
    recording = session.preview.recording

    def lead_number(lead: int) -> int:
        return _checked(lead, len(recording.leads), "lead")

    @app.get("/setting")
    def setting() -> Response:
        return JSONResponse(views.setting(session))

    @app.get("/state")
    def state() -> Response:
        resting = resting_views.resting(session.analysis)
        return JSONResponse(views.state(session) | {"resting": resting})

    @app.get("/signal")
    def signal(
        start: Annotated[float, Query(ge=0, lt=recording.duration_s)],
        width: Annotated[float, Query(gt=0, le=views.WIDEST_S)],
        lead: Annotated[list[int], Query(max_length=len(recording.leads))],
        row_mm: Annotated[float, Query(gt=0, le=1000)] = 30,
        filtered: bool = False,
        waves: bool = False,
    ) -> Response:
        leads = [*map(lead_number, lead)]
        return JSONResponse(
            views.signal(session.preview, start, width, leads, row_mm, filtered, waves)
        )

    @app.get("/next")
    def following(
        target: str,
        order: places.Order = "time",
        after: Annotated[list[float], Query(max_length=3)] = [],  # noqa: B006 - FastAPI copies it
        forward: bool = True,
    ) -> Response:
        analysis = session.preview if target in ("beat", *LABELS) else session.analysis
        return JSONResponse(places.following(analysis, target, order, after, forward))

    @app.get("/rate")
    def rate(highest: bool) -> Response:
        return JSONResponse(places.extreme_rate(session.analysis, highest))

    @app.get("/evidence")
    def evidence(time: Seconds) -> Response:
        return JSONResponse(views.beat_evidence(session.preview, time))

    @app.get("/sheet-evidence")
    def sheet_evidence() -> Response:
        return JSONResponse(resting_views.evidence(session.analysis))

    @app.get("/template")
    def template(family: int, lead: int) -> Response:
        return JSONResponse(views.template(session, _family(session, family), lead_number(lead)))

    @app.get("/members")
    def members(family: int, page: int, lead: int) -> Response:
        return JSONResponse(
            views.members(session, _family(session, family), page, lead_number(lead))
        )


def add_actions(app: FastAPI, session: ReviewSession) -> None:
    clock = Clock.of(session.preview)

    def done(edit: Edit) -> Content:
        note = _STILL_UNREADABLE * _left_unreadable(session, edit)
        return {"message": f"Saved: {words.described(edit, clock)}.{note}"}

    def place(edit: Edit) -> Content:
        analysis = session.analysis if isinstance(edit, GroupEdit) else session.preview
        return {"place": places.of_edit(analysis, edit)}

    @app.post("/beat")
    def beat(time: Time, symbol: Label) -> Content:
        return done(session.label_beat(time, symbol))

    @app.post("/family")
    def family(family: Annotated[int, Body()], symbol: Label) -> Content:
        return done(session.label_family(_family(session, family), symbol))

    @app.post("/stretch")
    def stretch(edit: StretchEdit | RulingEdit) -> Content:
        return done(session.mark(edit))

    @app.post("/stretch/label")
    def label_stretch(span: Span, symbol: Label) -> Content:
        return done(session.label_stretch(span, symbol))

    @app.post("/episode/label")
    def label_episode(kind: Kind, start: Time, symbol: Label) -> Content:
        edit = session.label_episode(session.episode(kind, start), symbol)
        return done(edit) | place(edit)

    @app.post("/episode/reject")
    def reject(kind: Kind, start: Time) -> Content:
        return done(session.reject(session.episode(kind, start)))

    @app.post("/episode/move")
    def move(kind: Kind, start: Time, span: Span) -> Content:
        edit = session.move(session.episode(kind, start), span)
        return done(edit) | place(edit)

    @app.post("/undo")
    def undo() -> Content:
        edit = session.undo()
        return {"message": f"Undone: {words.described(edit, clock)}."} | place(edit)

    @app.post("/redo")
    def redo() -> Content:
        edit = session.redo()
        return {"message": f"Redone: {words.described(edit, clock)}."} | place(edit)

    @app.post("/finish")
    def finish() -> Content:
        names = ", ".join(path.name for path in session.finish())
        return {"message": escaped(f"Finished: {names} are in {session.folder}.")}

    @app.post("/export")
    def export() -> Content:
        return {"message": escaped(f"Exported to {session.export()}.")}


def _left_unreadable(session: ReviewSession, edit: Edit) -> bool:
    return any(
        stretch.start_s < step.end_s and stretch.end_s > step.start_s
        for step in steps_of(edit)
        if isinstance(step, StretchEdit) and step.mark in ("readable", "not_vf")
        for stretch in session.reading.stretches
    )


def _family(session: ReviewSession, number: int) -> int:
    return _checked(number, len(session.families), "family")


def _checked(number: int, count: int, what: str) -> int:
    if not 0 <= number < count:
        raise InputError(f"there is no {what} {number}. Reload the page.")
    return number
