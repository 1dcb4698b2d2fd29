@echo off
rem Makes .venv on first use and passes its arguments to main.py. "main.bat test" runs the tests.
setlocal
set ACC_LAUNCHER=%~nx0
if not defined PYTHON set PYTHON=python
"%PYTHON%" "%~dp0bootstrap.py" %*
exit /b %ERRORLEVEL%
