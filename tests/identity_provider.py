"""An OAuth 2 server on loopback, built on Authlib. It issues JWTs and publishes its keys."""

import secrets
import threading
import time
from dataclasses import dataclass

import jwt
from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import ClientMixin, InvalidGrantError, TokenMixin, grants
from cryptography.hazmat.primitives.asymmetric import ec
from flask import Flask
from werkzeug.serving import make_server

CLIENT_ID, CLIENT_SECRET = "the-client", "planted-client-secret"
EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"


class Client(ClientMixin):
    def check_client_secret(self, secret):
        return secret == CLIENT_SECRET

    def check_endpoint_auth_method(self, method, endpoint):
        return True

    def check_grant_type(self, grant_type):
        return True

    def get_allowed_scope(self, scope):
        return scope or ""


@dataclass
class RefreshToken(TokenMixin):
    value: str

    def check_client(self, client):
        return True

    def get_scope(self):
        return ""


class IdentityProvider:
    def __init__(self):
        self.issued, self.refresh_tokens = [], {"planted-first-refresh"}
        self.life, self.audience, self.is_up = 3600, "the-api", True
        self.rotate_key()
        self._server = make_server("127.0.0.1", 0, self._app(), threaded=True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()

    def rotate_key(self):
        self.key, self.key_id = ec.generate_private_key(ec.SECP256R1()), secrets.token_hex(4)

    def token(self, **claims):
        usual = {
            "iss": self.url,
            "aud": self.audience,
            "sub": "someone",
            "exp": time.time() + self.life,
        }
        claims = {k: v for k, v in (usual | claims).items() if v is not None}
        return jwt.encode(
            claims | {"jti": secrets.token_hex(4)}, self.key, "ES256", {"kid": self.key_id}
        )

    def _issue(self, grant_type, client, user=None, scope=None, include_refresh_token=True, **_):
        time.sleep(0.05)
        token = {
            "access_token": self.token(sub=user or CLIENT_ID, scope=scope),
            "token_type": "Bearer",
            "expires_in": self.life,
        }
        if grant_type == "refresh_token":
            self.refresh_tokens.add(token.setdefault("refresh_token", secrets.token_hex(16)))
        self.issued.append(token)
        return token

    def _app(self):
        provider, app = self, Flask(__name__)
        server = AuthorizationServer(
            app, lambda name: Client() if name == CLIENT_ID else None, lambda *_: None
        )
        server.register_token_generator("default", self._issue)

        class Refresh(grants.RefreshTokenGrant):
            def authenticate_refresh_token(self, value):
                return RefreshToken(value) if value in provider.refresh_tokens else None

            def authenticate_user(self, token):
                return "owner"

            def revoke_old_credential(self, token):
                provider.refresh_tokens.remove(token.value)

        class Exchange(grants.ClientCredentialsGrant):
            GRANT_TYPE = EXCHANGE

            def create_token_response(self):
                try:
                    claims = jwt.decode(
                        self.request.form["subject_token"],
                        provider.key.public_key(),
                        ["ES256"],
                        {"verify_aud": False},
                    )
                except jwt.PyJWTError as error:
                    raise InvalidGrantError() from error
                return 200, self.generate_token(user=claims["sub"]), self.TOKEN_RESPONSE_HEADER

        for grant in (grants.ClientCredentialsGrant, Refresh, Exchange):
            server.register_grant(grant)
        app.post("/token")(server.create_token_response)

        @app.get("/keys")
        def keys():
            key = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
            return ({"keys": [key | {"kid": self.key_id}]}, 200) if self.is_up else ({}, 500)

        @app.get("/.well-known/oauth-authorization-server")
        def metadata():
            endpoints = {
                "token_endpoint": "token",
                "authorization_endpoint": "authorize",
                "jwks_uri": "keys",
            }
            return {"issuer": self.url, "response_types_supported": ["code"]} | {
                k: f"{self.url}/{v}" for k, v in endpoints.items()
            }

        return app
