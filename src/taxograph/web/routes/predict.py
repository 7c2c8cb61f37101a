"""POST /api/predict."""

import json
from typing import Annotated, Any, Self

import pandas as pd
from fastapi import APIRouter, Request, Response
from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from taxograph.corpus.limits import MAX_CHARACTERS
from taxograph.inference.status import Status
from taxograph.web.errors import ErrorResponse

MAX_DOCUMENT_COUNT = 10_000

router = APIRouter()


def _wrap_string(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


StringList = Annotated[list[str] | None, BeforeValidator(_wrap_string)]


class Document(BaseModel):
    """A document to classify. It needs a title or a text. Other fields are ignored."""

    model_config = ConfigDict(str_max_length=MAX_CHARACTERS // 2)

    id: str | None = Field(None, description="Returned as it is. By default, a hash.", coerce_numbers_to_str=True)
    title: str | None = None
    text: str | None = Field(
        None, description="The abstract or full text.", validation_alias=AliasChoices("text", "abstract")
    )
    authors: StringList = Field(None, description="Names, or one string as in a table's cell.")
    categories: StringList = Field(None, description="Such as arXiv's cs.CL.")
    keywords: StringList = None

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if self.title is None and self.text is None:
            raise ValueError("A document needs the field title or text")
        return self

    def to_row(self) -> dict[str, Any]:
        """Return the cells of a table row. A single item is split by the readers, as a cell of a file is."""
        fields = self.model_dump()
        return {
            name: value[0] if isinstance(value, list) and len(value) == 1 else value for name, value in fields.items()
        }


class PredictRequest(BaseModel):
    """The documents to classify."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"documents": [{"title": "Jailbreaks of chat models", "text": "We survey attacks."}]}]
        }
    )

    documents: list[Document] = Field(max_length=MAX_DOCUMENT_COUNT, description=f"At most {MAX_DOCUMENT_COUNT:,}.")


class Prediction(BaseModel):
    """A row of `taxograph predict`, with all its columns. A missing number is null."""

    model_config = ConfigDict(extra="allow")

    id: str
    label: str = Field(description="The most probable class. label_2 and label_3 follow.")
    confidence: float | None = Field(description="Its calibrated probability.")
    labels: str = Field(description="All predicted classes, with `; ` between them.")
    status: Status = Field(description="Whether the prediction meets predict.target_precision.")
    novelty: float | None = Field(description="Higher if the document fits the classes less.")
    similar_id: str = Field(description="The most similar labeled document.")


class PredictResponse(BaseModel):
    """One prediction per document, in the same order."""

    predictions: list[Prediction]


@router.post(
    "/api/predict",
    summary="Classify documents",
    response_model=PredictResponse,
    responses={"4XX": {"model": ErrorResponse, "description": "The request is invalid, or lacks the token."}},
)
def predict_documents(body: PredictRequest, request: Request) -> Response:
    """The predictions are those of the predict command."""
    records = []
    if body.documents:
        documents = pd.DataFrame([document.to_row() for document in body.documents], dtype=object)
        predictions = request.app.state.prediction_service.predict_documents(documents.dropna(axis=1, how="all"))
        records = predictions.astype(object).where(predictions.notna(), None).to_dict("records")
    return Response(json.dumps({"predictions": records}), media_type="application/json")
