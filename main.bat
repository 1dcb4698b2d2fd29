@echo off
rem Makes .venv on first use and passes its arguments to main.py. "main.bat test" runs the tests.
if not defined PYTHON set PYTHON=python
"%PYTHON%" "%~dp0bootstrap.py" %*
exit /b %ERRORLEVEL%
