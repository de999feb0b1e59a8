; The setup program for Windows. It installs for one user, and needs no administrator. build.py gives the values.
Unicode true
Target amd64-unicode
SetCompressor /SOLID zlib
RequestExecutionLevel user
ManifestDPIAware true
!include MUI2.nsh
!include x64.nsh

Name "Paintreg ${VERSION}"
OutFile "${TARGET}"
; The folder is not a choice: it is ours alone, so the uninstaller can remove it whole.
InstallDir "$LOCALAPPDATA\Programs\Paintreg"
!define HERE "$INSTDIR\${BUILD}"
!define LISTED "Software\Microsoft\Windows\CurrentVersion\Uninstall\Paintreg"
!define START "-I -X utf8 -m napari_paintreg"

!define MUI_ICON "${SOURCE}/setup/icon.ico"
!define MUI_UNICON "${SOURCE}/setup/icon.ico"
!define MUI_WELCOMEPAGE_TEXT "This installs Paintreg for you alone, and needs no administrator.$\r$\n$\r$\nIt downloads about 450 MB, which takes a few minutes. Your projects, settings and recovery copies stay as they are."
!define MUI_FINISHPAGE_RUN "${HERE}\pythonw.exe"
!define MUI_FINISHPAGE_RUN_PARAMETERS "${START}"
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English
ShowInstDetails show

Function .onInit
  StrCpy $INSTDIR "$LOCALAPPDATA\Programs\Paintreg"
  ${IfNot} ${IsNativeAMD64}
    MessageBox MB_OKCANCEL|MB_ICONEXCLAMATION "Paintreg is made for Intel and AMD processors, and may not work on this one." /SD IDOK IDOK +2
    Abort
  ${EndIf}
FunctionEnd

Section
  SetDetailsPrint textonly
  SetOutPath "${HERE}"
  File /r "${SOURCE}/python/*"
  SetOutPath "$INSTDIR\downloads\setup"
  File "${SOURCE}/setup/*"
  SetOutPath "$INSTDIR"
  File "${SOURCE}/setup/icon.ico"
  File "${SOURCE}/setup/LICENSE"
  SetDetailsPrint both

  ; First, so that an unfinished installation can be removed too.
  WriteUninstaller "$INSTDIR\Uninstall.exe"
  WriteRegStr HKCU "${LISTED}" DisplayName "Paintreg"
  WriteRegStr HKCU "${LISTED}" DisplayIcon "$INSTDIR\icon.ico"
  WriteRegStr HKCU "${LISTED}" UninstallString '"$INSTDIR\Uninstall.exe"'

  DetailPrint "Downloading and installing the packages. The list below may stand still for some minutes."
  nsExec::ExecToLog '"${HERE}\python.exe" -I -X utf8 "$INSTDIR\downloads\setup\finish.py"'
  Pop $0
  ${If} $0 != 0
    MessageBox MB_ICONSTOP "Paintreg was not installed. Check the network and the free space, and run this again." /SD IDOK
    SetErrorLevel 1
    Abort
  ${EndIf}

  SetDetailsPrint textonly
  RMDir /r "$INSTDIR\downloads"
  SetDetailsPrint both
  WriteRegStr HKCU "${LISTED}" DisplayVersion "${VERSION}"
  CreateShortcut "$SMPROGRAMS\Paintreg.lnk" "${HERE}\pythonw.exe" "${START}" "$INSTDIR\icon.ico"
  FileOpen $0 "$INSTDIR\paintreg.cmd" w
  FileWrite $0 '@"%~dp0${BUILD}\python.exe" ${START} %*$\r$\n'
  FileClose $0
  WriteRegStr HKCU "Software\Classes\.paintreg" "" "Paintreg.Project"
  WriteRegStr HKCU "Software\Classes\Paintreg.Project" "" "Paintreg project"
  WriteRegStr HKCU "Software\Classes\Paintreg.Project\DefaultIcon" "" "$INSTDIR\icon.ico"
  WriteRegStr HKCU "Software\Classes\Paintreg.Project\shell\open\command" "" '"${HERE}\pythonw.exe" ${START} view "%1"'
  System::Call "shell32::SHChangeNotify(i 0x08000000, i 0, p 0, p 0)"
SectionEnd

Section Uninstall
  Delete "$SMPROGRAMS\Paintreg.lnk"
  DeleteRegKey HKCU "Software\Classes\.paintreg"
  DeleteRegKey HKCU "Software\Classes\Paintreg.Project"
  DeleteRegKey HKCU "${LISTED}"
  SetDetailsPrint textonly
  RMDir /r "$LOCALAPPDATA\Programs\Paintreg"
SectionEnd
