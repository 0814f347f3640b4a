"""The live service, on asyncio."""
