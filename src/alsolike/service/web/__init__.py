"""HTTP, and nothing else.

`app` puts the ASGI application together. A request passes `guard`, which admits it and turns errors into
answers, and reaches one of `routes`, which has `parsing` make a message of it and calls the `Service`.
`openapi` describes the same routes.
"""
