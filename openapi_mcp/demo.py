"""A small pet shop API, kept in memory: what `openapi-mcp demo` serves."""

from itertools import count
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response, UploadFile
from pydantic import BaseModel, Field

Status = Literal["available", "sold"]


class NewPet(BaseModel):
    name: str = Field(min_length=1, max_length=100, examples=["Juniper"])
    species: str = Field(max_length=100, examples=["rabbit"])
    status: Status = "available"


class Pet(NewPet):
    id: int


class PetChange(BaseModel):
    name: str | None = Field(None, min_length=1, max_length=100)
    status: Status | None = None


class Shop:
    def __init__(self) -> None:
        self.pets: dict[int, Pet] = {}
        self.photos: dict[int, tuple[bytes, str]] = {}
        self._ids = count(1)
        for name, species in (("Biscuit", "dog"), ("Clover", "cat"), ("Pebble", "tortoise")):
            self.add(NewPet(name=name, species=species))

    def add(self, new: NewPet) -> Pet:
        pet = Pet(id=next(self._ids), **new.model_dump())
        self.pets[pet.id] = pet
        return pet


async def _shop(request: Request) -> Shop:
    shop: Shop = request.app.state.shop
    return shop


TheShop = Annotated[Shop, Depends(_shop)]


async def _pet(pet_id: int, shop: TheShop) -> Pet:
    if pet_id not in shop.pets:
        raise HTTPException(404, f"There is no pet {pet_id}.")
    return shop.pets[pet_id]


ThePet = Annotated[Pet, Depends(_pet)]
_MISSING: dict[int | str, dict[str, Any]] = {404: {"description": "Not found"}}
_router = APIRouter(prefix="/pets", tags=["pets"])


@_router.get("", operation_id="listPets", summary="List pets, a page at a time")
async def list_pets(
    shop: TheShop,
    request: Request,
    response: Response,
    status: Status | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> list[Pet]:
    pets = [pet for pet in shop.pets.values() if status in (None, pet.status)]
    response.headers["X-Total-Count"] = str(len(pets))
    if page * limit < len(pets):
        following = request.url.include_query_params(page=page + 1)
        response.headers["Link"] = f'<{following}>; rel="next"'
    return pets[(page - 1) * limit : page * limit]


@_router.post("", operation_id="createPet", summary="Add a pet", status_code=201)
async def create_pet(new: NewPet, shop: TheShop, response: Response) -> Pet:
    pet = shop.add(new)
    response.headers["Location"] = f"/pets/{pet.id}"
    return pet


@_router.get("/{pet_id}", operation_id="getPet", summary="Get a pet", responses=_MISSING)
async def get_pet(pet: ThePet) -> Pet:
    return pet


@_router.patch("/{pet_id}", operation_id="updatePet", summary="Change a pet", responses=_MISSING)
async def update_pet(pet: ThePet, change: PetChange, shop: TheShop) -> Pet:
    shop.pets[pet.id] = pet.model_copy(update=change.model_dump(exclude_none=True))
    return shop.pets[pet.id]


@_router.delete(
    "/{pet_id}",
    operation_id="deletePet",
    summary="Remove a pet",
    status_code=204,
    responses=_MISSING,
)
async def delete_pet(pet: ThePet, shop: TheShop) -> None:
    del shop.pets[pet.id]
    shop.photos.pop(pet.id, None)


@_router.put(
    "/{pet_id}/photo", operation_id="uploadPhoto", summary="Set a pet's photo", responses=_MISSING
)
async def upload_photo(pet: ThePet, photo: UploadFile, shop: TheShop) -> dict[str, int]:
    shop.photos[pet.id] = await photo.read(), photo.content_type or "application/octet-stream"
    return {"size": len(shop.photos[pet.id][0])}


@_router.get(
    "/{pet_id}/photo",
    operation_id="downloadPhoto",
    summary="Get a pet's photo",
    response_class=Response,
    responses={200: {"content": {"*/*": {}}}, **_MISSING},
)
async def download_photo(pet: ThePet, shop: TheShop) -> Response:
    if pet.id not in shop.photos:
        raise HTTPException(404, f"{pet.name} has no photo.")
    data, media_type = shop.photos[pet.id]
    return Response(data, media_type=media_type, headers={"Content-Disposition": "attachment"})


def create_app() -> FastAPI:
    app = FastAPI(title="Pet shop", version="1.0.0", description="The pets of a small shop.")
    app.state.shop = Shop()
    app.include_router(_router)
    return app
