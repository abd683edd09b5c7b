openapi: 3.1.0
info:
  title: Pet shop
  version: 1.0.0
  description: The pets of a small shop. `openapi-mcp demo` runs this API.
servers:
  - url: http://127.0.0.1:8000
paths:
  /pets:
    get:
      operationId: listPets
      summary: List pets, a page at a time
      tags: [pets]
      parameters:
        - { name: status, in: query, schema: { $ref: "#/components/schemas/Status" } }
        - { name: page, in: query, schema: { type: integer, minimum: 1, default: 1 } }
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 100, default: 20 } }
      responses:
        "200":
          description: A page of pets.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/Pet" } }
    post:
      operationId: createPet
      summary: Add a pet
      tags: [pets]
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/NewPet" }
            example: { name: Juniper, species: rabbit }
      responses:
        "201": { $ref: "#/components/responses/Pet" }
  /pets/{pet_id}:
    parameters:
      - { name: pet_id, in: path, required: true, schema: { type: integer } }
    get:
      operationId: getPet
      summary: Get a pet
      tags: [pets]
      responses:
        "200": { $ref: "#/components/responses/Pet" }
        "404": { description: There is no such pet. }
    delete:
      operationId: deletePet
      summary: Remove a pet
      tags: [pets]
      responses:
        "204": { description: The pet is removed. }
        "404": { description: There is no such pet. }
components:
  responses:
    Pet:
      description: A pet.
      content:
        application/json:
          schema: { $ref: "#/components/schemas/Pet" }
  schemas:
    Status: { type: string, enum: [available, sold] }
    NewPet:
      type: object
      required: [name, species]
      properties:
        name: { type: string, minLength: 1, maxLength: 100 }
        species: { type: string, maxLength: 100 }
        status: { $ref: "#/components/schemas/Status" }
    Pet:
      allOf:
        - $ref: "#/components/schemas/NewPet"
        - type: object
          required: [id]
          properties:
            id: { type: integer }
