import asyncio
import errno
import os

from spitguard.service.frontends.web import token_file


async def test_a_token_is_written_once_the_disk_has_room(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path, fsync = tmp_path / "token", os.fsync
    monkeypatch.setattr(token_file, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(os, "fsync", full)
    async with token_file.kept_token(tmp_path) as token, asyncio.timeout(10):
        await asyncio.sleep(0.03)
        assert not path.exists()
        monkeypatch.setattr(os, "fsync", fsync)
        while not path.exists():
            await asyncio.sleep(0.01)
        assert token_file.read_token(tmp_path) == token
